/*
 * Keeps the runtimes' data in the inventory's data_dir. What they already hold is copied there
 * while they are stopped, and the old data is set aside only once they run from the copy. A marker
 * file records a move that has not got that far.
 */
#include "components/component.h"
#include "components/runtime/data_store.h"
#include "components/runtime/runtime.h"
#include "components/runtime/unit_flags.h"

/* Layers need overlayfs's attributes and a lasting disk, and no two hosts may share them. */
static const char *const unfit_file_systems[] = {"nfs",   "cifs",      "smb2",  "ceph",    "lustre",
                                                 "gpfs",  "fhgfs",     "fuse",  "fuseblk", "tmpfs",
                                                 "ramfs", "overlayfs", "msdos", NULL};

static bool is_within(const char *path, const char *directory)
{
    return path && directory && str_starts(str_format("%s/", path), str_format("%s/", directory));
}

static const char *destination(const struct step_context *ctx, const struct store *store)
{
    return str_format("%s/%s", ctx->host->data_dir, store->name);
}

static const char *marked_destination(const struct facts *facts, const struct store *store)
{
    struct strlist lines = str_lines(facts_text(facts, store->mark));
    return lines.count == 2 ? lines.items[1] : NULL;
}

static int check_disk(const struct step_context *ctx, struct error *err)
{
    const char *directory = ctx->host->data_dir,
               *type = store_finding(ctx->facts, directory, ":type");
    if (!type) {
        error_set(err, ERROR_CHECK, "there is no directory %s for data_dir", directory);
        return fail_hint(err, "mount the disk there first, and list it in /etc/fstab");
    }
    if (!strlist_has(list_of(unfit_file_systems), type))
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "%s is on %s, which cannot hold containers' layers",
              directory, type);
    return fail_hint(err, "set data_dir to a directory on a local ext4 or xfs disk");
}

enum course {
    STAYS,
    SWITCHES, /* to data that is there already, from a root that holds none */
    MOVES,
};

static int choose_course(const struct step_context *ctx, const struct store *store,
                         enum course *course, struct error *err)
{
    const struct facts *facts = ctx->facts;
    const char *root = store_finding(facts, store->name, "-root"), *to = destination(ctx, store);
    const char *real_root = store_finding(facts, store->name, "-real-root");
    const char *real_directory = store_finding(facts, ctx->host->data_dir, ":real");
    *course = STAYS;
    /* A Docker without that service runs its own containerd, inside its own root. */
    if (!facts_service(facts, store->name).exists || (store == DOCKER_STORE && !uses_docker(ctx)))
        return 0;
    struct unit_flag flag = unit_flag(facts, store->name, list_of(store->flags));
    if (flag.name)
        return refuse_conflict(flag, store->key, store->config, err);
    if (!root) {
        error_set(err, ERROR_INVALID_FILE, "cannot tell where %s keeps its data", store->name);
        return fail_hint(err, "fix the error that `containerd config dump` reports on the host");
    }
    if (is_within(real_root, real_directory) || str_equal(store_finding(facts, to, ""), "same"))
        return 0;
    if (is_within(real_directory, real_root)) {
        error_set(err, ERROR_CHECK, "data_dir is inside %s, where %s keeps its data now", root,
                  store->name);
        return fail_hint(err, "name a directory outside it");
    }

    bool is_taken =
        store_finding(facts, to, "") && !str_equal(marked_destination(facts, store), to);
    *course = is_taken ? SWITCHES : MOVES;
    if (!is_taken || !store_finding(facts, store->name, "-holds"))
        return 0;
    error_set(err, ERROR_CHECK, "%s has data in %s, and %s is not empty", store->name, root, to);
    return fail_hint(err, "gkube does not merge or delete them: move %s away if it is not needed",
                     to);
}

/* The variables of the scripts that copy; NULL if no store moves. */
static int choose_courses(const struct step_context *ctx, enum course *courses, json_t **moves,
                          struct error *err)
{
    json_t *variables = json_pack("{s:s}", "folder", ctx->host->data_dir);
    *moves = NULL;
    if (check_disk(ctx, err))
        return -1;
    EACH_STORE(store) {
        enum course *course = &courses[store - stores];
        if (choose_course(ctx, store, course, err))
            return -1;
        json_put(variables, str_format("%s_root", store->name),
                 *course == MOVES ? store_finding(ctx->facts, store->name, "-root") : NULL);
        if (*course == MOVES)
            *moves = variables;
    }
    return 0;
}

/* A step of its own, so that no node is drained for a copy that cannot be made. */
static int decide_data_disk(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    enum course courses[STORE_COUNT];
    json_t *moves;
    /* The next step reports the error, because a check would not stop the host. */
    if (choose_courses(ctx, courses, &moves, err) == 0 && moves)
        plan_script(plan, str_format("check that the data fits into %s", ctx->host->data_dir),
                    "steps/runtime/check-data-disk.sh", moves)
            ->hint = "nothing was stopped; make room, or leave data_dir out for this host";
    return 0;
}

/* Without the disk the runtime must not start, or it would fill the directory beneath. */
static int plan_switch(struct plan *plan, const struct store *store, struct error *err)
{
    const struct facts *facts = plan->ctx->facts;
    const char *to = destination(plan->ctx, store);
    bool had_data = (store_finding(facts, store->name, "-holds") && !facts_joined(facts)) ||
                    str_contains(facts_text(facts, store->drop_in), HAD_DATA);
    const char *text = str_format("# Written by gkube.\n%s[Unit]\n" MOUNT_SETTING "%s\n",
                                  had_data ? HAD_DATA : "", to);
    plan_file(plan, (struct file_change){store->drop_in, text, .mode = 0644, .pending = store->name,
                                         .is_unit = true});
    if (plan_store_root(plan, store, json_string(to), err))
        return -1;
    plan_service(plan, runtime_service(facts, store->name));
    return 0;
}

static void plan_setting_aside(struct plan *plan, const struct store *store, const char *from)
{
    bool has_data = store_finding(plan->ctx->facts, store->name, "-holds");
    plan_script(plan, str_format("set aside the old data in %s", from),
                "steps/runtime/set-data-aside.sh",
                json_pack("{s:s, s:b}", "mark", store->mark, "has_data", has_data));
    if (has_data)
        plan_note(plan,
                  "after the move, the old copy of %s's data stays in %s/before-data-dir.*; delete "
                  "that to free the space",
                  store->name, from);
}

static int decide_data_dir(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const struct facts *facts = ctx->facts;
    const char *directory = ctx->host->data_dir;
    enum course courses[STORE_COUNT];
    json_t *moves;
    if (choose_courses(ctx, courses, &moves, err))
        return -1;

    if (moves) {
        struct action *copy = plan_script(
            plan, str_format("stop all containers and copy their data to %s", directory),
            "steps/runtime/copy-data.sh", moves);
        copy->timeout = MINUTES(12 * 60);
        copy->hint = "the data has not moved; fix the error above, and run the command again";
        /* Copying either store stops the containers of both. */
        if (store_finding(facts, CONTAINERD_STORE->name, "-holds") ||
            store_finding(facts, DOCKER_STORE->name, "-holds"))
            copy->effects = EFFECT_DISRUPT;
    }
    EACH_STORE(store) {
        if (courses[store - stores] != STAYS && plan_switch(plan, store, err))
            return -1;
        if (courses[store - stores] == STAYS && facts_file(facts, store->mark))
            plan_service(plan, runtime_service(facts, store->name));
    }
    if (plan->count && str_equal(store_finding(facts, directory, ":mount"), "/"))
        plan_note(plan, "%s is on the root file system; is its disk mounted?", directory);
    if (moves || facts_has_path(facts, STATE_DIR "/stopped-for-move"))
        plan_script(plan, "start what was stopped", "steps/runtime/start-after-move.sh", NULL)
            ->always = true;

    EACH_STORE(store) {
        const char *root = store_finding(facts, store->name, "-root");
        if (courses[store - stores] == MOVES)
            plan_setting_aside(plan, store, root);
        else if (root && str_equal(marked_destination(facts, store), root))
            plan_setting_aside(plan, store, str_lines(facts_text(facts, store->mark)).items[0]);
    }
    if (ctx->ahead && !facts_service(facts, ctx->target->runtime).exists)
        plan_defer(plan, str_format("keep the runtime's data in %s", directory));
    return 0;
}

static bool has_data_dir(const struct step_context *ctx)
{
    return ctx->host->data_dir;
}

const struct step step_data_disk = {
    .name = "data-disk",
    .applies = has_data_dir,
    .if_adopted = on_gpu_hosts,
    .decide = decide_data_disk,
    .needs = STEPS(&step_proxy),
    .probes = LIST_OF(STORE_PROBE, RUNTIME_UNITS),
    .is_check = true,
};

const struct step step_data_dir = {
    .name = "data-dir",
    .applies = has_data_dir,
    .if_adopted = on_gpu_hosts,
    .decide = decide_data_dir,
    .needs = STEPS(&step_data_disk),
    .files = store_files,
    .paths = LIST_OF(STATE_DIR "/stopped-for-move"),
    .services = LIST_OF("containerd.service", "docker.service"),
    .probes = LIST_OF(STORE_PROBE, RUNTIME_UNITS),
    .decide_for_bundle = needs_no_download,
};
