#include "cli/invocation.h"
#include "components/kubernetes/certificates/certificates.h"
#include "workflows/workflows.h"

int command_renew_certs(struct invocation *invocation, struct error *err)
{
    if (invocation_begin(invocation, &workflow_renew_certs, err))
        return -1;
    invocation_execute(invocation);

    json_t *hosts = json_array();
    EACH_HOST(run_host, invocation->run) {
        bool renewed = run_host_outcome(run_host, invocation->run) == OUTCOME_CHANGED;
        json_t *days = run_host->host->is_master && run_host->facts
                           ? certificate_days_to_first_expiry(run_host->facts)
                           : NULL;
        if (!renewed && !run_host->host->is_master && !run_host->error)
            continue;
        json_push(hosts,
                  json_pack("{s:s, s:b, s:o?, s:o}", "name", run_host->host->name, "renewed",
                            renewed, "days_left", days, "error", json_error(run_host->error)));
        if (renewed)
            invocation_print(invocation, "%s: renewed%s.\n", run_host->host->name,
                             days ? str_format(", for %lld days", json_integer_value(days)) : "");
    }
    const char *kubeconfig = save_kubeconfig(invocation, invocation->options->kubeconfig, err);
    invocation->result = json_pack("{s:o}", "hosts", hosts);
    json_put(invocation->result, "kubeconfig", kubeconfig);
    if (kubeconfig)
        invocation_print(invocation, "Saved the kubeconfig in %s.\n", kubeconfig);
    return invocation_verdict(invocation, err) || !kubeconfig ? -1 : 0;
}
