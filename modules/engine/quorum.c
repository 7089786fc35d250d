/* What keeps etcd and the lock working with several masters. */
#include "engine/internal.h"
#include "format/template.h"

bool has_several_masters(const struct run *run)
{
    return cluster_master_count(run->cluster) > 1;
}

struct strlist masters_report_silent(struct run *run)
{
    struct strlist silent = {0};
    EACH_MASTER(run_host, run) {
        if (!run_host->read_error)
            continue;
        strlist_add(&silent, run_host->host->name);
        run_host_fail(run, run_host, "connect", run_host->read_error);
    }
    return silent;
}

int masters_refuse_minority(struct run *run, struct error *err)
{
    struct strlist silent = masters_report_silent(run);
    error_set(err, ERROR_UNREACHABLE,
              "nothing was changed: changes need more than half of the control-plane nodes, and %s "
              "did not answer",
              strlist_summary(silent, 5));
    return fail_hint(err,
                     "make them reachable; if they are lost, remove them from the inventory and "
                     "run `gkube restore`");
}

const char *etcd_script(const char *verb, const struct step_context *ctx)
{
    const char *address = str_or(ctx->address, node_address(ctx->node.node));
    return str_format("%s%s", template_text("host/etcd.sh"),
                      template_script("host/etcd-members.sh",
                                      json_pack("{s:s, s:s, s:s?}", "verb", verb, "name",
                                                node_name(ctx->host), "address", address)));
}

int masters_check_quorum(struct job *job, struct error *err)
{
    struct run *run = job->run;
    const struct step_context *ctx = &job->ctx;
    bool leaves = ctx->purpose == TO_SHRINK;
    bool may_have_peers = has_several_masters(run) || run->target.endpoint;
    if (!on_masters(ctx) || !ctx->api_answers || !cluster_outlives_run(ctx) ||
        !(leaves || (may_have_peers && facts_in_cluster(ctx->facts))))
        return 0;

    job_announce(job, "check that etcd keeps its quorum without this node", NULL);
    struct remote_output output;
    if (run_host_script(run, run->master, etcd_script(leaves ? "may-leave" : "may-stop", ctx),
                        run_deadline(run, MINUTES(4)), &output, err))
        return -1;
    if (output.status == 0)
        return 0;
    error_set(err, ERROR_CHECK,
              "the node was not changed, because etcd would lose its quorum without it");
    error_set_detail(err, str_format("%s%s", output.out, output.errors));
    return fail_hint(err, "first fix or remove the control-plane nodes that are down; with only "
                          "two, neither can stop, so add a third");
}
