/* The control plane's and the kubelets' certificates. */
#include "components/component.h"
#include "base/crypto.h"
#include "components/kubernetes/certificates/certificates.h"

static int report_certificate(const struct step_context *ctx, long least, struct error *err)
{
    json_t *lifetimes = certificate_lifetimes(ctx->facts);
    struct strlist names = json_keys(lifetimes), evidence = {0};
    STRLIST_EACH(name, names) {
        long days = (long)json_integer_value(json_object_get(lifetimes, name));
        if (days < least)
            strlist_add(&evidence, str_format("%s: %ld days", name, days));
    }
    if (!evidence.count)
        return 0;
    return found(err, strlist_join(evidence, "\n"), "run `gkube renew-certs`",
                 "the control plane's certificates %s", least ? "expire soon" : "have expired");
}

static int diagnose_certificates_expired(const struct step_context *ctx, struct error *err)
{
    const char *own = probed(ctx, "kubelet-certificate");
    long days;
    if (report_certificate(ctx, 0, err))
        return -1;
    if (!own || !certificate_days_left(own, &days) || days >= 0)
        return 0;
    return found(err, NULL, "run `gkube renew-certs`",
                 "the kubelet's certificate expired while it could not renew it");
}

static int diagnose_certificates_expiring(const struct step_context *ctx, struct error *err)
{
    return report_certificate(ctx, EXPIRING_DAYS, err);
}

static const struct check checks[] = {
    {"certificates", diagnose_certificates_expired, .needs = MEMBERSHIP | BASICS, .breaks = BASICS},
    {"certificates", diagnose_certificates_expiring, .needs = MEMBERSHIP | BASICS},
    {0},
};

const struct component component_certificates = {
    .name = "certificates",
    .steps = {[STATUS] = STEPS(&step_certificates), [DOCTOR] = STEPS(&step_certificates)},
    .checks = checks,
};
