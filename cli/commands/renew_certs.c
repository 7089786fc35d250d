#include "checks/checks.h"
#include "cli/invocation.h"
#include "workflows/workflows.h"

static json_t *report(const struct run *run, bool as_text)
{
    json_t *hosts = json_array();
    EACH_MEMBER(member, run) {
        bool renewed = member_outcome(member, run) == OUTCOME_CHANGED;
        json_t *days = member->host->is_master && member->facts
                           ? certificate_days_to_first_expiry(member->facts)
                           : NULL;
        if (!renewed && !member->host->is_master && !member->error)
            continue;
        json_array_append(hosts, json_pack("{s:s, s:b, s:o?, s:o}", "name", member->host->name,
                                           "renewed", renewed, "days_left", days, "error",
                                           json_error(member->error)));
        if (as_text && renewed && days)
            printf("%s: renewed, for %lld days.\n", member->host->name, json_integer_value(days));
        else if (as_text && renewed)
            printf("%s: renewed.\n", member->host->name);
    }
    return json_pack("{s:o, s:n}", "hosts", hosts, "kubeconfig");
}

int command_renew_certs(const struct options *options)
{
    struct error err = {0};
    struct invocation invocation;
    if (invocation_begin(&invocation, options, &workflow_renew_certs, &err))
        return invocation_end(&invocation, NULL, &err, 0);
    invocation_execute(&invocation);

    json_t *fields = report(invocation.run, !options->json);
    const char *kubeconfig = save_kubeconfig(&invocation, options->kubeconfig, &err);
    json_put(fields, "kubeconfig", kubeconfig);
    if (kubeconfig && !options->json)
        printf("Saved the credentials in %s.\n", kubeconfig);
    bool failed = invocation_verdict(&invocation, &err) || !kubeconfig;
    return invocation_end(&invocation, fields, failed ? &err : NULL, EXIT_DONE);
}
