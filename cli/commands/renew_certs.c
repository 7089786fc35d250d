#include "checks/checks.h"
#include "cli/invocation.h"
#include "workflows/workflows.h"

int command_renew_certs(struct invocation *invocation, struct error *err)
{
    if (invocation_begin(invocation, &workflow_renew_certs, err))
        return -1;
    invocation_execute(invocation);

    json_t *hosts = json_array();
    EACH_MEMBER(member, invocation->run) {
        bool renewed = member_outcome(member, invocation->run) == OUTCOME_CHANGED;
        json_t *days = member->host->is_master && member->facts
                           ? certificate_days_to_first_expiry(member->facts)
                           : NULL;
        if (!renewed && !member->host->is_master && !member->error)
            continue;
        json_array_append(hosts, json_pack("{s:s, s:b, s:o?, s:o}", "name", member->host->name,
                                           "renewed", renewed, "days_left", days, "error",
                                           json_error(member->error)));
        if (renewed)
            invocation_print(invocation, "%s: renewed%s.\n", member->host->name,
                             days ? str_format(", for %lld days", json_integer_value(days)) : "");
    }
    const char *kubeconfig = save_kubeconfig(invocation, invocation->options->kubeconfig, err);
    invocation->result = json_pack("{s:o}", "hosts", hosts);
    json_put(invocation->result, "kubeconfig", kubeconfig);
    if (kubeconfig)
        invocation_print(invocation, "Saved the kubeconfig in %s.\n", kubeconfig);
    return invocation_verdict(invocation, err) || !kubeconfig ? -1 : 0;
}
