/* Sends a host a bundle's packages. */
#include "cluster/bundle.h"
#include "engine/internal.h"

static int send_member(struct job *job, const char *member, const char *path, millis deadline,
                       struct error *err)
{
    SCRATCH(scratch);
    struct plan plan = {.ctx = &job->ctx};
    const struct file_part *part = pack_part(job->ctx.options->bundle, member);
    if (!part)
        return fail(err, ERROR_DOWNLOAD, "the bundle has no %s", member);
    const struct action *send = plan_send(&plan, member, part, path);
    return action_run_script(job, send, send->script, deadline, err);
}

/* The package manager is given the index, and says which files it would need. */
int bundle_supply_packages(struct job *job, const struct action *action, millis deadline,
                           struct error *err)
{
    const char *directory = str_format(BUNDLE_DIR "/%s", job->task->step->name);
    struct remote_output output;
    if (send_member(job, bundle_index(&job->ctx), str_format("%s/index", directory), deadline,
                    err) ||
        job_run_with_retries(job, action, str_format("only_ask=1\n%s", action->script), deadline,
                             &output, err))
        return -1;
    if (output.status) {
        error_set(err, ERROR_DOWNLOAD, "the bundle lacks packages needed to %s", action->summary);
        error_set_detail(err, output.out);
        return fail_hint(err, "rebuild it with `gkube bundle --via HOST`, on a host with the same "
                              "updates as this one");
    }
    struct strlist lines = str_lines(output.out);
    STRLIST_EACH(line, lines) {
        const char *name = str_starts(line, "lacks ") ? line + strlen("lacks ") : NULL;
        if (name && (deadline_check(deadline, "the packages to be sent", err) ||
                     send_member(job, str_format("packages/%s", name),
                                 str_format("%s/%s", directory, name), deadline, err)))
            return -1;
    }
    return 0;
}
