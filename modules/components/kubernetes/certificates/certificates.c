/* When the control plane's certificates expire. */
#include "components/kubernetes/certificates/certificates.h"

#include "base/crypto.h"

#define PKI "/etc/kubernetes/pki/"

static const char *const certificates[] = {
    PKI "ca.crt",
    PKI "apiserver.crt",
    PKI "apiserver-kubelet-client.crt",
    PKI "apiserver-etcd-client.crt",
    PKI "front-proxy-client.crt",
    PKI "etcd/server.crt",
    PKI "etcd/peer.crt",
    NULL,
};

json_t *certificate_lifetimes(const struct facts *facts)
{
    json_t *lifetimes = json_object();
    for (const char *const *path = certificates; *path; path++) {
        long days;
        if (facts_text(facts, *path) && certificate_days_left(facts_text(facts, *path), &days))
            json_set_member(lifetimes, *path + strlen(PKI), json_integer(days));
    }
    return lifetimes;
}

json_t *certificate_days_to_first_expiry(const struct facts *facts)
{
    json_t *lifetimes = certificate_lifetimes(facts), *least = NULL;
    struct strlist names = json_keys(lifetimes);
    STRLIST_EACH(name, names)
        if (!least ||
            json_integer_value(json_object_get(lifetimes, name)) < json_integer_value(least))
            least = json_object_get(lifetimes, name);
    return least;
}

static int decide_certificates(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    json_t *days = certificate_days_to_first_expiry(ctx->facts);
    if (days && json_integer_value(days) < EXPIRING_DAYS)
        plan_note(plan, "certificates expire soon; `gkube renew-certs` renews them");
    return 0;
}

const struct step step_certificates = {
    .name = "certificates",
    .applies = on_masters,
    .if_adopted = on_any_host,
    .decide = decide_certificates,
    .needs = STEPS(&step_renewal),
    .files = certificates,
    .is_check = true,
};
