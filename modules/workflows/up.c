/* What `up` does after its own steps, to a cluster that runs with older defaults. */
#include "checks/isolation.h"
#include "engine/encryption.h"
#include "steps/api_server.h"
#include "steps/plugin.h"
#include "steps/steps.h"
#include "workflows/workflows.h"

static const struct step *const secure_steps[] = {&step_api_server, &step_api_server_defaults,
                                                  &step_encryption, &step_encrypt_secrets,
                                                  &step_fresh_snapshot};
static const struct workflow secure = {secure_steps, LENGTH(secure_steps), .purpose = TO_BUILD};
static const struct step *const isolate_steps[] = {&step_isolation, &step_isolation_test};
static const struct workflow isolate = {isolate_steps, LENGTH(isolate_steps),
                                        .purpose = TO_OPERATE};

static bool *selection(const struct run *run, bool only_masters)
{
    bool *selected = NEW_ARRAY(bool, run->cluster->host_count);
    EACH_MEMBER(member, run)
        selected[member - run->members] =
            member->selected && (member->host->is_master || !only_masters);
    return selected;
}

static bool waits_for(const struct run *run, const struct step *step)
{
    EACH_MEMBER(member, run)
        EACH_TASK(task, member, run)
            if (task->step == step && task->leaves_work)
                return true;
    return false;
}

static int secure_api_servers(struct run *run, struct error *err)
{
    if (!run->target.encryption && api_server_takes_key(run->master->facts))
        run->target.encryption = encryption_config(NULL, false);
    return run_continue(run, &secure, selection(run, true), err);
}

/* `up` changes no version: that of an unfinished upgrade is in the DaemonSet already. */
static int settle_plugin(struct run *run, bool to_mounts, struct error *err)
{
    struct scene scene = member_scene(run, run->master);
    const char *version =
        plugin_version(daemonset_plugin(json_object_get(run->objects, PLUGIN_DAEMONSET)));
    struct cluster *cluster = memcpy(NEW(struct cluster), run->cluster, sizeof(*cluster));
    cluster->plugin.version = str_or(version, cluster->plugin.version);
    cluster->plugin.list_strategy = to_mounts ? VOLUME_MOUNTS : installed_list_strategy(&scene);
    run->cluster = cluster;
    struct plugin_upgrade upgrade;
    return upgrade_plugin(run, &upgrade, err);
}

static int finish_plugin_upgrade(struct run *run, struct error *err)
{
    bool is_unfinished =
        api_annotation(json_object_get(run->objects, PLUGIN_DAEMONSET), ROLLBACK_NOTE);
    EACH_MEMBER(member, run)
        is_unfinished |= node_is_between_plugins(member->node.node);
    return is_unfinished ? settle_plugin(run, false, err) : 0;
}

static int move_plugin(struct run *run, struct error *err)
{
    struct scene scene = member_scene(run, run->master);
    return plugin_must_move(&scene) ? settle_plugin(run, true, err) : 0;
}

static int isolate_gpus(struct run *run, struct error *err)
{
    return run_continue(run, &isolate, selection(run, false), err);
}

/* The hosts that a change needs and that this run has left out or failed on. */
static struct strlist missing_hosts(const struct run *run, bool masters)
{
    struct strlist names = {0};
    EACH_MEMBER(member, run) {
        bool is_needed = masters
                             ? member->host->is_master && !member->was_removed
                             : member == run->master || member->selected ||
                                   (node_has_gpus(member->node.node) && !member->host->maintenance);
        if (is_needed && member_outcome(member, run) >= OUTCOME_SKIPPED)
            strlist_add(&names, member->host->name);
    }
    return names;
}

/* The operator has chosen to leave hosts out, and a host that failed has said so. A stray Node has
 * not. */
static bool can_go_on(struct run *run, bool masters, const char *consequence)
{
    struct strlist missing = missing_hosts(run, masters), strays = {0};
    JSON_EACH(node, run->strays)
        if (masters ? node_is_master(node) : node_has_gpus(node))
            strlist_add(&strays, json_text(node, "metadata.name"));
    if (missing.count) {
        run_emit(run, (struct event){EVENT_WARNING,
                                     .message =
                                         str_format("%s until `gkube up` has also succeeded on %s",
                                                    consequence, strlist_summary(missing, 5))});
    } else if (strays.count) {
        struct error err = {0};
        error_set(&err, ERROR_CHECK, "%s because the inventory lacks %s", consequence,
                  strlist_summary(strays, 5));
        error_set_hint(&err, "list each such node, or take it out with `gkube remove-node`");
        member_fail(run, run->master, masters ? "secrets" : "isolation", &err);
    }
    return !missing.count && !strays.count;
}

/* A host's own failure has been reported. What comes of it, such as a rollback, has not. */
static bool succeeds(struct run *run, const char *name, int (*stages)(struct run *, struct error *))
{
    struct error err = {0};
    if (run_interlude(run, stages, &err) == 0)
        return true;
    EACH_MEMBER(member, run)
        if (member->error && str_equal(member->error->message, err.message))
            return false;
    member_fail(run, run->master, name, &err);
    return false;
}

void up_finish(struct run *run)
{
    if (run->was_refused || !run->kube)
        return;
    if (waits_for(run, &step_api_server_survey) &&
        can_go_on(run, true, "Secrets are not encrypted, or not audited,") &&
        !succeeds(run, "secrets", secure_api_servers))
        return;
    if ((waits_for(run, &step_plugin) || waits_for(run, &step_node) ||
         waits_for(run, &step_isolation)) &&
        can_go_on(run, false, "the device plugin stays as it is, and GPUs may not be isolated,") &&
        succeeds(run, "plugin", finish_plugin_upgrade) && succeeds(run, "plugin", move_plugin))
        succeeds(run, "isolation", isolate_gpus);
}
