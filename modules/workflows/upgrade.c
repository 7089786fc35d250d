/*
 * For each version of Kubernetes on the way: all nodes download, and then they go through the
 * stages below in batches. Masters go alone, and so does the first node of each kind.
 */
#include "workflows/upgrade.h"

#include "checks/isolation.h"
#include "diagnosis/diagnosis.h"
#include "steps/sharing.h"
#include "steps/upgrade.h"
#include "workflows/adoption.h"
#include "workflows/workflows.h"

#define SETTLE                                                                             \
    &step_toolkit, &step_containerd, &step_docker_limits, &step_docker, &step_cri_dockerd, \
        &step_driver, &step_host_record, &step_fabric_manager, &step_nvidia_smi,           \
        &step_device_links, &step_kubelet, &step_kubelet_defaults, &step_scheduler
#define PROVE &step_ready, &step_gpus, &step_dns, &step_cuda, &step_isolation_test

#define STAGE(name, admission, ...)                                                                \
    static const struct step *const name##_steps[] = {__VA_ARGS__};                                \
    static const struct workflow name = {name##_steps, LENGTH(name##_steps), .proves_again = true, \
                                         .keeps_cordons = true, .admits = admission}

STAGE(download, NULL, &step_upgrade_repositories, &step_upgrade_downloads);
STAGE(replace, NULL, &step_upgrade_begin, &step_upgrade_kubernetes, &step_upgrade_packages,
      &step_upgrade_driver, &step_upgrade_reboot);
STAGE(put_back, NULL, &step_restore_driver, &step_upgrade_reboot);
STAGE(settle, adoption_admits, SETTLE);
STAGE(prove, NULL, PROVE);
STAGE(give_back, NULL, &step_upgrade_end);

/* It says only what to read from the hosts and the API. */
static const struct step *const reads[] = {
    &step_upgrade_survey,   &step_preflight,       &step_repositories,
    &step_runtime_packages, &step_driver_packages, SETTLE,
};
const struct workflow workflow_upgrade = {reads, LENGTH(reads), .admits = admits_none,
                                          .takes_lease = true};

static bool has_work(const struct run *run, const struct member *member)
{
    if (!member->selected || member->stopped)
        return false;
    struct scene scene = member_scene(run, member);
    return json_array_size(upgrades_of(&scene)) || upgrade_is_unfinished(&scene);
}

/* A master that is down matters only if it has to be upgraded, which upgrade_path() judges. */
static int check_hosts(const struct run *run, struct error *err)
{
    EACH_MEMBER(member, run) {
        if (!member->error || (member->host->is_master && !member->facts))
            continue;
        error_set(err, member->error->code, "nothing was changed, because of %s",
                  member->host->name);
        return fail_hint(err, "mend it, or leave it out with `--limit` or `maintenance: true`");
    }
    return 0;
}

/* Against the version that it will have. */
static int check_host(struct run *run, const struct member *member, struct error *err)
{
    struct scene scene = member_scene(run, member);
    struct plan plan = {.scene = scene_without_the_old(&scene)};
    struct plan survey = {.scene = &scene};
    int refused = step_upgrade_survey.decide(&scene, &survey, err);
    STRLIST_EACH(note, survey.notes)
        run_emit(run, (struct event){EVENT_WARNING, member->host, step_upgrade_survey.name,
                                     .message = note});
    if (!refused && (!has_work(run, member) || !step_preflight.decide(plan.scene, &plan, err)))
        return 0;
    error_prefix(err, str_format("nothing was changed: %s", member->host->name));
    return -1;
}

int upgrade_plan(struct run *run, struct upgrade *upgrade, struct error *err)
{
    *upgrade = (struct upgrade){.hosts = json_array()};
    if (check_hosts(run, err) || upgrade_path(run, &upgrade->versions, err))
        return -1;
    run->target.kubernetes_version = upgrade->versions.items[upgrade->versions.count - 1];

    EACH_MEMBER(member, run) {
        if (!member->selected || member->stopped)
            continue;
        if (check_host(run, member, err))
            return -1;
        if (!has_work(run, member))
            continue;
        struct scene scene = member_scene(run, member);
        json_array_append(upgrade->hosts,
                          json_pack("{s:s, s:o, s:b, s:b}", "name", member->host->name, "changes",
                                    upgrades_of(&scene), "upgraded", false, "rolled_back", false));
    }
    return 0;
}

static json_t *entry_of(const struct upgrade *upgrade, const struct member *member)
{
    return json_find(upgrade->hosts, "name", member->host->name);
}

static int rank(const struct run *run, const struct member *member)
{
    bool is_unfinished = api_annotation(member->node.node, UPGRADE_MARK);
    if (member->host->is_master)
        return is_unfinished ? 0 : member == run->master ? 1 : 2;
    return is_unfinished ? 3 : node_gpus_in_use(&member->node) ? 5 : 4;
}

struct rollout {
    bool *waiting, *batch;
    bool has_tried_gpus, has_tried_plain;
};

/* Moves the next nodes from `waiting` to `batch`. False if there are none. */
static bool next_batch(const struct run *run, struct rollout *rollout)
{
    size_t count = 0;
    rollout->batch = NEW_ARRAY(bool, run->cluster->host_count);
    for (int wanted = 0; wanted <= 5; wanted++) {
        EACH_MEMBER(member, run) {
            size_t at = (size_t)(member - run->members);
            if (!rollout->waiting[at] || rank(run, member) != wanted)
                continue;
            bool *has_tried =
                member->facts->card_count ? &rollout->has_tried_gpus : &rollout->has_tried_plain;
            bool goes_alone = member->host->is_master || !*has_tried;
            if (count && goes_alone)
                return true;
            rollout->waiting[at] = false;
            rollout->batch[at] = true;
            *has_tried |= !member->host->is_master;
            if (goes_alone || ++count == run->options.max_unavailable)
                return true;
        }
    }
    return count;
}

static int settle_and_prove(struct run *run, const bool *nodes, struct error *err)
{
    return run_continue(run, &settle, nodes, err) || run_continue(run, &prove, nodes, err) ||
                   run_continue(run, &give_back, nodes, err)
               ? -1
               : 0;
}

/* The run's deadline does not cut it short. Returns the hosts that work again. */
static struct strlist roll_back(struct run *run, struct upgrade *upgrade, const bool *batch)
{
    struct strlist restored = {0};
    run->options.deadline = NEVER;
    EACH_MEMBER(member, run) {
        struct error later = {0};
        bool *alone = NEW_ARRAY(bool, run->cluster->host_count);
        alone[member - run->members] = true;
        if (!batch[member - run->members] ||
            !json_find(json_at(entry_of(upgrade, member), "changes"), "component", "driver"))
            continue;
        member->stopped = false;
        if (run_continue(run, &put_back, alone, &later) ||
            !facts_text(member->facts, DRIVER_RECORD))
            continue;
        struct scene scene = member_scene(run, member);
        if (kubernetes_behind(&scene) || settle_and_prove(run, alone, &later))
            continue;
        json_set(entry_of(upgrade, member), "rolled_back", json_true());
        strlist_add(&restored, member->host->name);
    }
    return restored;
}

static int stop_at_failure(struct run *run, struct upgrade *upgrade, const bool *batch,
                           struct error *err)
{
    struct error cause = *err;
    bool was_stopped =
        cause.code == ERROR_LOCKED || cause.code == ERROR_CONSENT || interrupt_requested();
    struct strlist restored = was_stopped ? (struct strlist){0} : roll_back(run, upgrade, batch);
    error_set(err, cause.code, "the upgrade stopped: %s", cause.message);
    if (restored.count)
        return fail_hint(err,
                         "%s has its old driver back, and works; no further node was touched. Mend "
                         "the cause, and run the command again",
                         strlist_summary(restored, 5));
    return fail_hint(err, "running the command again goes on from here; a node that was being "
                          "upgraded stays cordoned until then");
}

static int roll_out(struct run *run, struct upgrade *upgrade, bool is_last, struct error *err)
{
    struct rollout rollout = {.waiting = NEW_ARRAY(bool, run->cluster->host_count)};
    EACH_MEMBER(member, run) {
        member->selected = entry_of(upgrade, member);
        rollout.waiting[member - run->members] = has_work(run, member);
    }
    if (run_continue(run, &download, rollout.waiting, err)) {
        error_prefix(err, "no node was drained for this version");
        return -1;
    }
    while (next_batch(run, &rollout)) {
        if (run_continue(run, &replace, rollout.batch, err) ||
            settle_and_prove(run, rollout.batch, err))
            return stop_at_failure(run, upgrade, rollout.batch, err);
        EACH_MEMBER(member, run)
            if (rollout.batch[member - run->members] && is_last)
                json_set(entry_of(upgrade, member), "upgraded", json_true());
    }
    return 0;
}

int upgrade_perform(struct run *run, struct upgrade *upgrade, struct error *err)
{
    for (size_t i = 0; i < upgrade->versions.count; i++) {
        run->target.kubernetes_version = upgrade->versions.items[i];
        if (roll_out(run, upgrade, i + 1 == upgrade->versions.count, err))
            return -1;
    }
    return 0;
}
