/* Carries out a plan's actions in order, and rolls its files back when their service fails. */
#include "base/crypto.h"
#include "base/file.h"
#include "base/retry.h"
#include "engine/exec.h"
#include "engine/internal.h"
#include "format/template.h"

/* put-file.sh's status for a file that is not as it was read. */
enum {
    FILE_HAS_CHANGED = 75
};

int action_run_script(struct job *job, const struct action *action, const char *script,
                      millis deadline, struct error *err)
{
    SCRATCH(scratch);
    struct remote_output output;
    bool downloads = action->kind == ACTION_FETCH || action->kind == ACTION_PACKAGES;
    if ((downloads ? job_run_with_retries : job_run_script)(job, action, script, deadline, &output,
                                                            err)) {
        error_prefix(err, str_format("could not %s", action->summary));
        return -1;
    }
    if (output.status == 0)
        return 0;
    if (action->kind == ACTION_FILE && output.status == FILE_HAS_CHANGED)
        return fail(err, ERROR_CONFLICT, "something else is changing %s", action->file.path);
    error_set(err, action->kind == ACTION_FETCH ? ERROR_DOWNLOAD : ERROR_COMMAND,
              "could not %s (exit status %d)", action->summary, output.status);
    error_set_detail(err, output_evidence(output.out));
    return -1;
}

static const char *file_script(const struct file_change *file, const char *old_text)
{
    const char *pending =
        file->pending && file->is_unit ? str_format("%s-unit", file->pending) : file->pending;
    json_t *variables = json_pack(
        "{s:s, s:b, s:s?, s:s?, s:s?, s:s?}", "path", file->path, "remove", !file->text, "mode",
        file->mode ? str_format("%o", (unsigned)file->mode) : NULL, "expected",
        old_text ? sha256_hex(old_text) : NULL, "validate", file->validate, "pending", pending);
    json_put(variables, "edits", file->edits);
    /* A host's file need not be UTF-8. */
    json_set_member(variables, "content", json_string_nocheck(str_or(file->text, "")));
    return template_script("host/put-file.sh", variables);
}

/* Neither an interruption nor the run's deadline cuts a rollback short. */
static void roll_back(struct job *job, const struct action *service, struct error *err)
{
    struct error later = {0};
    struct strlist paths = {0};
    int result = 0;
    for (const struct action *action = service; action-- > job->plan.actions;) {
        /* A unit that only gkube writes is not rolled back. */
        if (action->kind != ACTION_FILE || (action->file.is_unit && !action->file.is_drop_in))
            continue;
        job_announce(job, str_format("restore %s", action->file.path), NULL);
        const struct host_file *old = facts_file(job->ctx.facts, action->file.path);
        struct file_change undo = {action->file.path, action->old_text, old ? old->mode : 0,
                                   .pending = action->file.pending,
                                   .is_unit = action->file.is_unit};
        strlist_add(&paths, undo.path);
        result |= action_run_script(job, action, file_script(&undo, action->file.text),
                                    clock_now() + action->timeout, &later);
    }
    if (!paths.count)
        return;
    result |=
        action_run_script(job, service, service->script, clock_now() + service->timeout, &later);
    error_set_hint(err, "%s was restored%s; %s", strlist_join(paths, ", "),
                   result ? ", but the service still fails" : " and the service runs again",
                   service->hint);
}

static bool has_booted_again(struct job *job, struct error *err)
{
    SCRATCH(scratch);
    struct remote_output output;
    const char *script = template_text("host/await-boot.sh");
    if (run_host_script(job->run, job->run_host, script, run_deadline(job->run, MINUTES(3)),
                        &output, err))
        return false;
    if (output.status == 0 && !str_equal(str_trim(output.out), job->ctx.facts->boot_id))
        return true;
    /* A connection that is open when the host goes down takes a minute to time out. */
    run_host_disconnect(job->run, job->run_host);
    return false;
}

static int reboot(struct job *job, const struct action *action, millis deadline, struct error *err)
{
    struct remote_output output;
    if (action->script && job_run_script(job, action, action->script, deadline, &output, err))
        return -1;
    if (action->script && output.status == 0) {
        job_announce(job, "skip the reboot, which is not needed", NULL);
        return 0;
    }
    if (runs_gkube(&job->ctx)) {
        error_set(err, ERROR_UNSUPPORTED,
                  "this machine needs a reboot, which would also stop gkube");
        return fail_hint(err, "reboot it when this run has ended, and run the command again");
    }
    /* The plan's earlier actions, or a long drain, may have changed what would boot. */
    struct step_context now = job->ctx;
    if (!(now.facts = run_host_read_facts(job->run, job->run_host, err)) ||
        check_next_boot(&now, err) ||
        action_run_script(job, action, template_script("host/reboot.sh", NULL), deadline, err))
        return -1;

    run_host_disconnect(job->run, job->run_host);
    struct retry retry = {deadline, .pause = SECONDS(1)};
    for (clock_sleep(SECONDS(2)); !has_booted_again(job, err);)
        if (err->code == ERROR_HOST_KEY || retry_wait(&retry, "the host to boot", err))
            return -1;
    return 0;
}

/* As `gkube exec` runs it, so neither its text nor its output is logged. Its success is recorded
 * here, since no later action would start after an interruption. */
static int run_command(struct job *job, const struct action *action, struct error *err)
{
    const struct run_options *options = &job->run->options;
    struct exec_result *result = job->run_host->command = NEW(struct exec_result);
    result->host = job->run_host->host;
    const char *script =
        template_script("host/rolling-command.sh",
                        json_pack("{s:o}", "gkube_command",
                                  json_string_nocheck(options->step_options.rollout.script)));
    exec_on_hosts(result, 1,
                  &(struct exec_options){.script = script,
                                         .runs_to_end = true,
                                         .as_root = options->step_options.rollout.as_root,
                                         .parallel = 1,
                                         .total_limit = EXEC_TOTAL_LIMIT,
                                         .deadline = options->deadline,
                                         .credentials = options->credentials});
    if (!result->error)
        return result->status
                   ? fail(err, ERROR_COMMAND, "the command ended with status %d", result->status)
                   : kube_patch(job->run->kube, action->path, action->object, err);
    *err = *result->error;
    /* After a lost connection the step would be tried again, and this one may not run twice. */
    if (err->code == ERROR_UNREACHABLE)
        err->code = ERROR_COMMAND;
    return -1;
}

static int wait_for_object(struct job *job, struct kube *kube, const struct action *action,
                           millis deadline, struct error *err)
{
    json_t *last = NULL;
    struct kube_wait wait = {action->path, action->awaited, action->done, action->context,
                             deadline};
    if (kube_wait(kube, &wait, &last, err) == 0)
        return 0;
    /* A detail says why the API could not be read, and then `last` may be stale. */
    if (err->code != ERROR_TIMEOUT || *err->detail ||
        !str_equal(action->path, node_path(node_name(job->run_host->host))))
        return -1;
    json_t *ready = ready_condition(last);
    error_set_detail(
        err, str_format("%s\n%s", str_or(json_text(ready, "message"), "the API has no such node"),
                        action->pod_selector ? pods_explain(job, action) : ""));
    return -1;
}

static int poll_object(struct job *job, struct kube *kube, const struct action *action,
                       millis deadline, struct error *err)
{
    for (struct retry retry = {deadline, .pause = SECONDS(1)};;) {
        SCRATCH(scratch);
        json_t *answer = NULL;
        struct error problem = {0};
        if (!kube_get(kube, action->path, &answer, &problem) &&
            action->done(answer, action->context))
            return 0;
        if (retry_wait(&retry, action->awaited, err)) {
            error_set_detail(err, str_format("%s\n%s", problem.message, pods_explain(job, action)));
            return -1;
        }
    }
}

/* A cluster-scoped object is the same one whichever namespace its manifest gives it. */
static int is_kept(struct kube *kube, const struct action *action, const char *path, bool *kept,
                   struct error *err)
{
    const char *name = json_text(action->object, "metadata.name"), *other = NULL;
    JSON_EACH(object, action->kept) {
        if (str_equal(json_text(object, "metadata.name"), name) &&
            kube_locate(kube, object, &other, err))
            return -1;
        *kept |= str_equal(other, path);
    }
    return 0;
}

static int act_as_owner(struct kube *kube, const struct action *action, struct error *err)
{
    SCRATCH(scratch);
    const char *path;
    json_t *live = NULL, *object = json_deep_copy(action->object);
    if (kube_locate(kube, object, &path, err) || (path && kube_get(kube, path, &live, err)))
        return -1;
    bool is_own = str_equal(api_annotation(live, OWNER_MARK), action->owner);
    bool kept = false;
    if (action->kind == ACTION_DELETE && is_own && is_kept(kube, action, path, &kept, err))
        return -1;
    if (action->kind == ACTION_DELETE)
        return is_own && !kept ? kube_delete(kube, path, err) : 0;
    if (is_own || !live)
        json_set_member(json_object_at(object, "metadata.annotations"), OWNER_MARK,
                        json_string(action->owner));
    return kube_apply(kube, object, err);
}

static void add_path(const json_t *item, void *listing)
{
    const char *collection = json_text(listing, "path"), *resource = strrchr(collection, '/');
    json_append_under(
        listing, "items",
        json_string(str_format("%.*s/namespaces/%s%s/%s", (int)(resource - collection), collection,
                               json_text(item, "metadata.namespace"), resource,
                               json_text(item, "metadata.name"))));
}

static int patch_each(struct kube *kube, const struct action *action, millis deadline,
                      struct error *err)
{
    json_t *listing = json_pack("{s:s}", "path", action->path);
    if (kube_list(kube, action->path, add_path, listing, err))
        return -1;
    JSON_EACH(path, json_at(listing, "items")) {
        SCRATCH(scratch);
        json_t *left = NULL;
        if (deadline_check(deadline, str_format("the chance to %s", action->summary), err))
            return -1;
        /* One that has been deleted meanwhile needs nothing. */
        if (kube_patch(kube, json_string_value(path), action->object, err) &&
            (kube_get(kube, json_string_value(path), &left, err) || left))
            return -1;
    }
    return 0;
}

static int act_on_api(struct job *job, const struct action *action, millis deadline,
                      struct error *err)
{
    struct kube *kube = run_api(job->run, err);
    if (!kube)
        return -1;
    if (action->owner)
        return act_as_owner(kube, action, err);
    switch (action->kind) {
    case ACTION_APPLY:
        return kube_apply(kube, action->object, err);
    case ACTION_DELETE:
        return kube_delete(kube, action->path, err);
    case ACTION_PATCH:
        return action->to_each ? patch_each(kube, action, deadline, err)
                               : kube_patch(kube, action->path, action->object, err);
    case ACTION_WAIT:
        return (action->polls ? poll_object : wait_for_object)(job, kube, action, deadline, err);
    case ACTION_WAIT_FOR_POD:
        return pod_wait_until_ready(job, action, deadline, err);
    case ACTION_WAIT_FOR_NO_POD:
        return pods_wait_until_gone(job, action, deadline, err);
    case ACTION_EVICT:
        return kube_evict(kube, action->pod->namespace, action->pod->name, err);
    default:
        return test_pod_run(job, action, err);
    }
}

static const char *whole_script(const struct action *action, const struct step_context *ctx)
{
    const char *script = action_script(action, ctx);
    if (!action->sends_gkube)
        return script;
    /* If the binary cannot be read, the script treats it as one that does not run there. */
    struct error ignored = {0};
    size_t length = 0;
    const char *binary = file_read("/proc/self/exe", &length, &ignored);
    return str_format("gkube=%s\n%s", binary ? base64_encode(binary, length) : "", script);
}

static int act(struct job *job, const struct action *action, struct error *err)
{
    millis deadline =
        action->always ? clock_now() + action->timeout : run_deadline(job->run, action->timeout);
    if (action->installs.count && job->ctx.options->bundle &&
        bundle_supply_packages(job, action, deadline, err))
        return -1;
    switch (action->kind) {
    case ACTION_FILE:
        return action_run_script(job, action, file_script(&action->file, action->old_text),
                                 deadline, err);
    case ACTION_FETCH:
    case ACTION_SEND:
    case ACTION_PACKAGES:
    case ACTION_SERVICE:
    case ACTION_SCRIPT:
        return action_run_script(job, action, whole_script(action, &job->ctx), deadline, err);
    case ACTION_COMMAND:
        return run_command(job, action, err);
    case ACTION_REBOOT:
        return reboot(job, action, deadline, err);
    case ACTION_WAIT_FOR_API: {
        const struct facts *facts = run_host_read_facts(job->run, job->run_host, err);
        return facts ? run_connect_api(job->run, facts, deadline, err) : -1;
    }
    case ACTION_DEFERRED:
        return fail(err, ERROR_CHECK, "cannot %s: facts from earlier steps are missing",
                    action->summary);
    default:
        return act_on_api(job, action, deadline, err);
    }
}

static void note_change(struct job *job, const struct action *action)
{
    bool on_host = action->kind <= ACTION_REBOOT && !action->on_the_master;
    pthread_mutex_lock(&job->run->lock);
    job->run->acted = true;
    job->run_host->edits += on_host;
    job->run_host->changed |= on_host;
    if (on_host)
        job->task->edits = job->run_host->edits;
    pthread_mutex_unlock(&job->run->lock);
    job->acted = true;
}

int plan_execute(struct job *job, struct error *err)
{
    int result = 0;
    for (size_t i = 0; i < job->plan.count; i++) {
        const struct action *action = &job->plan.actions[i];
        job->task->leaves_work |= action->is_for_later;
        if (action->is_for_later)
            continue;
        /* A service is brought in line with its new files even when the run is ending. */
        bool may_stop = !action->always && !(i && action->kind == ACTION_SERVICE);
        if (!result && may_stop)
            result = deadline_check(job->run->options.deadline,
                                    str_format("the chance to %s", action->summary), err);
        if (!result && may_stop)
            result = lease_check(job->run, err);
        if (result && !action->always)
            continue;

        struct error own = {0};
        job_announce(job, action->summary, action_diff(action));
        bool failed = act(job, action, &own) != 0;
        if (failed && action->hint && !*own.hint && own.code != ERROR_INTERRUPTED)
            error_set_hint(&own, "%s", action->hint);
        if (failed && action->kind == ACTION_SERVICE && own.code != ERROR_CONFLICT)
            roll_back(job, action, &own);
        note_change(job, action);
        JSON_EACH(pod, failed ? NULL : action->ended_pods)
            job_report_eviction(job, json_text(pod, "namespace"), json_text(pod, "name"));
        if (failed && !result) {
            *err = own;
            result = -1;
        }
    }
    return result;
}
