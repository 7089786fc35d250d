#include <ctype.h>

#include "cli/invocation.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "workflows/endpoints.h"
#include "workflows/workflows.h"

static void print_addons(const struct invocation *invocation, const json_t *addons)
{
    struct strlist names = json_keys(addons);
    STRLIST_EACH(name, names) {
        const char *url = json_text(json_object_get(addons, name), "url");
        const char *command = command_line(invocation->options, str_format("open %s", name));
        invocation_print(invocation, "  %c%-10s %s\n", toupper((unsigned char)*name), name + 1,
                         url ? str_format("%s (`%s` prints the password)", url, command) : command);
        const char *fingerprint = json_text(json_object_get(addons, name), "fingerprint");
        if (fingerprint)
            invocation_print(invocation, "  %-11s Its certificate's SHA-256 fingerprint is %s\n",
                             "", fingerprint);
    }
}

static void print_summary(const struct invocation *invocation, const json_t *summary, bool failed)
{
    size_t ready = 0;
    JSON_EACH(host, json_at(summary, "hosts"))
        ready += json_is_true(json_at(host, "ready"));
    invocation_print(invocation, "\n%s\nCluster %s: Kubernetes %s, %zu of %s Ready, %s, in %s.\n",
                     summary_table(summary), json_text(summary, "cluster.name"),
                     json_text(summary, "cluster.kubernetes_version"), ready,
                     str_count(invocation->cluster->host_count, "node"),
                     str_count((size_t)json_long(summary, "gpus"), "GPU"),
                     invocation_elapsed(invocation));

    const char *kubeconfig = json_text(summary, "kubeconfig");
    if (!kubeconfig)
        return;
    invocation_print(
        invocation,
        "  API server  %s (external), %s (internal)\n  SSH         %s\n"
        "  Kubeconfig  %s\n  Log         %s\n",
        json_text(summary, "api_server.external"), json_text(summary, "api_server.internal"),
        str_or(json_text(summary, "ssh"), "this machine"), kubeconfig, invocation->log_path);
    print_addons(invocation, json_at(summary, "addons"));
    if (!failed)
        invocation_print(invocation,
                         "\nNext: kubectl --kubeconfig %s get nodes -L nvidia.com/gpu.product\n",
                         shell_quote(kubeconfig));
}

/* Older kubeadm adds a voting etcd member at once: if that fails to start, etcd loses quorum. */
static int back_up_before_growth(struct invocation *invocation, struct error *err)
{
    const struct run *run = invocation->run;
    EACH_HOST(run_host, run)
        EACH_TASK(task, run_host, run)
            if (run->objects && task->step == &step_join_master && task->predicted.count &&
                !run_host->stopped)
                return save_safety_backup(invocation, err) ? 0 : -1;
    return 0;
}

int command_up(struct invocation *invocation, struct error *err)
{
    if (invocation_load(invocation, err) ||
        (invocation->fleet && machines_provide(invocation, TO_BUILD, err)) ||
        invocation_observe(invocation, &workflow_up, NULL, err) ||
        back_up_before_growth(invocation, err))
        return -1;
    invocation_execute(invocation);

    /* A failed node is no reason to withhold the credentials of a cluster that runs. */
    struct run *run = invocation->run;
    json_t *summary = invocation->result = summary_json(run);
    const char *kubeconfig =
        run->kube ? save_kubeconfig(invocation, invocation->options->kubeconfig, err) : NULL;
    bool failed = run->kube && !kubeconfig;
    if (failed)
        invocation_warn(invocation, err->message);
    bool is_verified = invocation_verdict(invocation, err) == 0;
    failed |= !is_verified;
    if (invocation->fleet)
        invocation->fleet->is_verified = is_verified;
    json_put(summary, "kubeconfig", kubeconfig);
    json_set(summary, "addons", endpoints_describe(run));

    print_summary(invocation, summary, failed);
    invocation_warn_of_no_gpus(invocation);
    return failed ? -1 : 0;
}
