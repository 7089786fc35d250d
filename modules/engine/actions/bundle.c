/* Sends a host a bundle's packages. */
#include "cluster/bundle.h"
#include "engine/internal.h"

static json_t *system_of(const struct step_context *ctx)
{
    return json_object_get(json_at(ctx->options->bundle->manifest, "systems"),
                           bundle_system(ctx->platform));
}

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
    const char *folder = str_format(BUNDLE_DIR "/%s", job->task->step->name);
    struct remote_output output;
    if (send_member(job, json_text(system_of(&job->ctx), "index"), str_format("%s/index", folder),
                    deadline, err) ||
        job_run_with_retries(job, action, str_format("only_ask=1\n%s", action->script), deadline,
                             &output, err))
        return -1;
    if (output.status) {
        error_set(err, ERROR_DOWNLOAD, "the bundle does not suffice to %s", action->summary);
        error_set_detail(err, output.out);
        return fail_hint(err, "make it again, `--via` a host that is up to date like this one");
    }
    struct strlist lines = str_lines(output.out);
    STRLIST_EACH(line, lines) {
        const char *name = str_starts(line, "lacks ") ? line + strlen("lacks ") : NULL;
        if (name && (deadline_check(deadline, "the packages to be sent", err) ||
                     send_member(job, str_format("packages/%s", name),
                                 str_format("%s/%s", folder, name), deadline, err)))
            return -1;
    }
    return 0;
}
