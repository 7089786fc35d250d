#include "workflows/member.h"

#include "base/secret.h"
#include "components/teams/teams.h"

#define REQUESTS "/apis/certificates.k8s.io/v1/certificatesigningrequests"

int member_find(const struct cluster *cluster, const char *name, struct member *member,
                struct error *err)
{
    *member = (struct member){.name = str_lower(str_trim(name))};
    struct strlist all = {0};
    bool is_oidc = false;
    for (const struct team *team = cluster->teams; team < cluster->teams + cluster->team_count;
         team++) {
        STRLIST_EACH(other, team->members)
            strlist_add(&all, other);
        if (strlist_has(team->members, member->name))
            strlist_add(&member->teams, team->name);
        is_oidc |= strlist_has(team->oidc_users, name) || strlist_has(team->oidc_groups, name);
    }
    if (member->teams.count)
        return 0;
    const char *nearest = str_nearest(member->name, all);
    error_set(err, ERROR_USAGE,
              is_oidc ? "%s logs in through the OIDC provider" : "no team has the member \"%s\"",
              str_printable(name));
    return fail_hint(err, "%s",
                     nearest && !is_oidc
                         ? str_format("did you mean %s?", nearest)
                         : "add the name to a team's `members`, and run `gkube up`");
}

static int find_user(struct kube *kube, struct member *member, struct error *err)
{
    json_t *bindings;
    if (kube_get(kube, TEAM_BINDINGS, &bindings, err))
        return -1;
    member->user = json_member(member_users(json_at(bindings, "items")), member->name);
    if (member->user)
        return 0;
    error_set(err, ERROR_CHECK, "the cluster does not have the member %s yet", member->name);
    return fail_hint(err, RUN_UP " first");
}

static bool is_answered(const json_t *request, const void *unused)
{
    (void)unused;
    return !request || json_at(request, "status.certificate") ||
           json_find(json_at(request, "status.conditions"), "type", "Failed");
}

static int await_certificate(struct kube *kube, const char *path, struct member *member,
                             struct error *err)
{
    json_t *approval = json_pack("{s:{s:[{s:s, s:s, s:s}]}}", "status", "conditions", "type",
                                 "Approved", "status", "True", "reason", "GkubeKubeconfig"),
           *answer = NULL;
    struct kube_wait wait = {path, "the certificate", is_answered, NULL, clock_now() + MINUTES(1)};
    if (kube_patch(kube, str_format("%s/approval", path), approval, err))
        return -1;
    if (!kube_wait(kube, &wait, &answer, err) && !json_at(answer, "status.certificate"))
        error_set(
            err, ERROR_API, "the cluster did not sign the certificate: %s",
            str_or(json_text(json_find(json_at(answer, "status.conditions"), "type", "Failed"),
                             "message"),
                   "the request was deleted"));
    if (!json_at(answer, "status.certificate"))
        return fail_hint(err, "kube-controller-manager signs it with the CA's key; `gkube doctor` "
                              "checks that it runs");
    member->pair.certificate =
        str_or(base64_decode(json_text(answer, "status.certificate"), NULL), "");
    return 0;
}

int member_certify(struct kube *kube, struct member *member, millis lifetime, struct error *err)
{
    if (find_user(kube, member, err))
        return -1;
    const char *request = certificate_request_new(member->user, &member->pair.key),
               *name = str_format("gkube-%s", random_text(12)),
               *path = str_format(REQUESTS "/%s", name);
    secret_register(member->pair.key);
    json_t *object =
        json_pack("{s:s, s:s, s:{s:s}, s:{s:s, s:s, s:I, s:[s, s]}}", "apiVersion",
                  "certificates.k8s.io/v1", "kind", "CertificateSigningRequest", "metadata", "name",
                  name, "spec", "request", base64_encode(request, strlen(request)), "signerName",
                  "kubernetes.io/kube-apiserver-client", "expirationSeconds",
                  (json_int_t)(lifetime / 1000), "usages", "digital signature", "client auth");
    if (!kube_create(kube, REQUESTS, object, err))
        return -1;
    int result = await_certificate(kube, path, member, err);
    /* Kubernetes deletes a request by itself within a day. */
    kube_delete(kube, path, &(struct error){0});
    return result;
}
