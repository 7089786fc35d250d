/* Merges what Kubernetes and the GPUs need into containerd's configuration. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/gpu/isolation/isolation.h"
#include "components/gpu/toolkit/toolkit.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/kubernetes/membership/membership.h"
#include "components/os/system/system.h"
#include "components/runtime/containerd_config.h"
#include "components/runtime/registries.h"
#include "components/runtime/runtime.h"
#include "components/runtime/unit_flags.h"
#include "components/shared_file.h"

#define CONFIG CONTAINERD_CONFIG
#define DROP_INS "/etc/containerd/conf.d/"
#define RUNC_TYPE "io.containerd.runc.v2"

/* Docker's package ships with the CRI turned off. */
static void enable_cri(struct toml_editor *editor)
{
    json_t *disabled = toml_get(editor->document, "disabled_plugins"), *kept = json_array();
    JSON_EACH(name, disabled)
        if (!is_cri_plugin(json_string_value(name)))
            json_push(kept, name);
    if (json_array_size(kept) < json_array_size(disabled))
        editor_set(editor, "disabled_plugins", kept, PERMANENT);
}

/* Debian's build looks in /usr/lib/cni. From 2.1 a list replaces the one directory, and both may
 * not be set, whichever files they are in. From 2.4 only the older layouts have the one
 * directory. */
static void set_cni_directory(struct toml_editor *editor, const struct containerd_layout *layout,
                              const struct containerd_config *config)
{
    const char *one = str_format("%s.cni.bin_dir", layout->cri), *many = str_format("%ss", one);
    json_t *overall = json_at(containerd_cri_settings(config), "cni");
    struct strlist directories = json_to_strlist(toml_get(editor->document, many));
    bool is_newest = layout == &containerd_layouts[2];
    bool only_list = is_newest && version_at_least(config->release, "2.4");
    bool takes_list =
        version_at_least(config->release, "2.1") &&
        (only_list || directories.count || json_array_size(json_at(overall, "bin_dirs")) ||
         (is_newest && str_empty(json_text(overall, "bin_dir"))));
    if (!takes_list) {
        editor_set(editor, one, json_string(CNI_DIR), UNTIL_UNDONE);
    } else if (!strlist_has(directories, CNI_DIR)) {
        strlist_add(&directories, CNI_DIR);
        editor_set(editor, many, json_from_strlist(directories), UNTIL_UNDONE);
    }
    if (only_list)
        editor_withdraw(editor, one);
}

/* An image that gkube has set may be a mirror's. */
static bool is_own_image(const char *image, const struct step_context *ctx, const char *key)
{
    return image && !was_set(ctx->facts, CONFIG, key, image) &&
           !str_starts(image, KUBERNETES_REGISTRY "/") && !str_starts(image, "k8s.gcr.io/");
}

/* An image from the user's own mirror stays, and a drop-in does not override the main file's. */
static void set_pause_image(struct toml_editor *editor, const struct containerd_layout *layout,
                            const struct step_context *ctx)
{
    struct error ignored = {0};
    const struct toml *main_file = toml_parse(facts_text(ctx->facts, CONFIG), CONFIG, &ignored);
    const char *mains = main_file ? json_string_value(toml_get(main_file, layout->pause)) : NULL;
    if (!is_own_image(json_string_value(toml_get(editor->document, layout->pause)), ctx,
                      layout->pause))
        editor_set(editor, layout->pause,
                   json_string(is_own_image(mains, ctx, layout->pause) ? mains : pause_image(ctx)),
                   UNTIL_UNDONE);
}

static const char *runtime_table(const struct containerd_layout *layout, const char *name)
{
    return str_format("%s.containerd.runtimes.%s", layout->cri, toml_key(name));
}

static json_t *default_runtime(const struct containerd_config *config)
{
    json_t *overall = json_at(containerd_cri_settings(config), "containerd");
    return json_object_get(json_at(overall, "runtimes"),
                           str_or(json_text(overall, "default_runtime_name"), "runc"));
}

/* An adopted node's pods already run with the right driver. */
static bool wants_systemd(const struct containerd_config *config, const struct step_context *ctx)
{
    return facts_adopted(ctx->facts)
               ? json_is_true(json_at(default_runtime(config), "options.SystemdCgroup"))
               : str_equal(target_cgroup_driver(ctx->target), "systemd");
}

static void set_cgroups(struct toml_editor *editor, const char *table, bool systemd)
{
    const char *key = str_format("%s.options.SystemdCgroup", table);
    if (systemd || toml_get(editor->document, key))
        editor_set(editor, key, json_boolean(systemd), UNTIL_UNDONE);
}

/* Each runtime has its own cgroup driver, and pods crash if it differs from the kubelet's. */
static void set_own_runtimes(struct toml_editor *editor, const struct containerd_layout *layout,
                             bool systemd)
{
    json_t *runtimes = json_at(toml_get(editor->document, layout->cri), "containerd.runtimes");
    struct strlist names = json_keys(runtimes);
    STRLIST_EACH(name, names)
        if (str_equal(json_text(json_object_get(runtimes, name), "runtime_type"), RUNC_TYPE))
            set_cgroups(editor, runtime_table(layout, name), systemd);

    /* The driver's old key, with which the CRI does not load. */
    const char *old_key = str_format("%s.systemd_cgroup", layout->cri);
    if (json_is_true(toml_get(editor->document, old_key)))
        editor_set(editor, old_key, json_false(), UNTIL_UNDONE);
}

static bool is_set(const json_t *value)
{
    return json_is_true(value) || json_integer_value(value) || json_string_length(value) ||
           json_array_size(value);
}

static void copy_settings(struct toml_editor *editor, const char *table, const json_t *settings)
{
    struct strlist names = json_keys(settings);
    STRLIST_EACH(name, names) {
        const char *key = str_format("%s.%s", table, toml_key(name));
        json_t *value = json_object_get(settings, name);
        if (json_is_object(value))
            copy_settings(editor, key, value);
        else if (is_set(value) && !toml_get(editor->document, key))
            editor_set(editor, key, value, UNTIL_UNDONE);
    }
}

static void set_runtime(struct toml_editor *editor, const char *table, bool systemd)
{
    editor_set(editor, str_format("%s.runtime_type", table), json_string(RUNC_TYPE),
               WITH_ITS_TABLE);
    set_cgroups(editor, table, systemd);
}

/* A new default runtime takes over the old one's settings, such as its base_runtime_spec. */
static void set_nvidia_runtime(struct toml_editor *editor, const struct containerd_layout *layout,
                               const struct containerd_config *config, const char *binary,
                               bool systemd)
{
    const char *table = runtime_table(layout, "nvidia");
    set_runtime(editor, table, systemd);
    editor_set(editor, str_format("%s.options.BinaryName", table), json_string(binary),
               UNTIL_UNDONE);

    json_t *overall = json_at(containerd_cri_settings(config), "containerd");
    json_t *former = default_runtime(config);
    if (!json_at(overall, "runtimes.nvidia") &&
        str_equal(str_or(json_text(former, "runtime_type"), RUNC_TYPE), RUNC_TYPE))
        copy_settings(editor, table, former);
    set_cgroups(editor, table, systemd);
    editor_set(editor, str_format("%s.containerd.default_runtime_name", layout->cri),
               json_string("nvidia"), UNTIL_UNDONE);
}

static void edit_config(struct toml_editor *editor, const struct containerd_layout *layout,
                        const struct containerd_config *config, const struct step_context *ctx)
{
    bool systemd = wants_systemd(config, ctx), is_own = !facts_adopted(ctx->facts);
    if (is_own) {
        set_pause_image(editor, layout, ctx);
        set_cni_directory(editor, layout, config);
    }
    /* Naming one runtime takes away the built-in runc. */
    if (is_own || !json_at(containerd_cri_settings(config), "containerd.runtimes"))
        set_runtime(editor, runtime_table(layout, "runc"), systemd);
    if (on_gpu_hosts(ctx))
        set_nvidia_runtime(editor, layout, config, nvidia_runtime(ctx), systemd);
}

/* The main file does, and so does an import whose CRI table replaces all others. */
static bool gets_every_setting(const struct containerd_config *config, size_t index)
{
    size_t last = 0;
    for (size_t i = 0; i < config->count && !containerd_merges(config); i++)
        if (toml_get(config->files[i].document, config->layout->cri))
            last = i;
    return index == 0 || index == last;
}

static bool keeps_its_runtimes(const struct containerd_config *config,
                               const struct step_context *ctx)
{
    bool serves_gpus =
        str_contains(json_text(default_runtime(config), "options.BinaryName"),
                     wants_isolation(ctx) ? ISOLATING_RUNTIME : "nvidia-container-runtime");
    return facts_adopted(ctx->facts) && serves_gpus && !facts_pending(ctx->facts, "containerd");
}

/* In any other file, only what would override gkube's settings changes. */
static void edit_file(struct toml_editor *editor, const struct containerd_config *config,
                      size_t index, const struct step_context *ctx)
{
    enable_cri(editor);
    if (index == 0 && config->missing_version)
        editor_set(editor, "version", json_integer(config->missing_version), PERMANENT);
    for (size_t i = 0; i < LENGTH(containerd_layouts); i++) {
        const struct containerd_layout *layout = &containerd_layouts[i];
        if (layout != config->layout && !(index && containerd_migrates_each_file(config)))
            continue;
        editor->only_corrects = false;
        if (!facts_adopted(ctx->facts))
            set_own_runtimes(editor, layout, wants_systemd(config, ctx));
        editor->only_corrects = !gets_every_setting(config, index);
        if (!keeps_its_runtimes(config, ctx))
            edit_config(editor, layout, config, ctx);
        containerd_use_registries(editor, layout, config->files[index].path, ctx);
    }
}

static struct file_change config_change(const char *path)
{
    return (struct file_change){path, .validate = "containerd --config \"$1\" config dump",
                                .pending = "containerd"};
}

/* containerd lets a flag override the file without a word. */
static int check_flags(const struct facts *facts, const json_t *edits, struct error *err)
{
    for (const char *const *key = LIST_OF("root", "state"); *key; key++) {
        struct unit_flag flag =
            unit_flag(facts, "containerd", list_of(LIST_OF(str_format("--%s", *key))));
        const char *wanted = json_text(json_object_get(edits, *key), "value");
        if (flag.name && wanted && !strlist_has(flag.values, wanted))
            return refuse_conflict(flag, *key, CONFIG, err);
    }
    return check_config_flag(unit_flag(facts, "containerd", list_of(LIST_OF("--config", "-c"))),
                             CONFIG, err);
}

static int check_default_runtime(const struct containerd_config *config, struct error *err)
{
    const char *key = str_format("%s.containerd.default_runtime.runtime_type", config->layout->cri);
    for (size_t i = 0; i < config->count && !containerd_merges(config); i++) {
        const struct containerd_file *file = &config->files[i];
        if (str_empty(json_string_value(toml_get(file->document, key))))
            continue;
        error_set(err, ERROR_INVALID_FILE,
                  "%s:%zu: the table default_runtime overrides the runtimes that gkube sets up",
                  file->path, toml_line(file->document, key));
        return fail_hint(err, "move it under `runtimes`, or remove it: containerd 2 ignores it");
    }
    return 0;
}

/* The main file comes last, since checking it loads all the others. */
static int plan_files(struct plan *plan, const struct containerd_config *config, struct error *err)
{
    const struct facts *facts = plan->ctx->facts;
    for (size_t i = config->count; i--;) {
        struct toml_editor editor;
        if (editor_open(&editor, facts, config->files[i].path, err))
            return -1;
        edit_file(&editor, config, i, plan->ctx);
        if (plan_edited_file(plan, config_change(config->files[i].path), &editor) ||
            (i == 0 && check_flags(facts, editor.edits, err)))
            return -1;
    }
    return 0;
}

static int decide_containerd(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const struct facts *facts = ctx->facts;
    struct containerd_config config;
    if (containerd_config_read(facts, &config, err))
        return -1;
    if (!config.release)
        return plan_defer(plan, "merge gkube's settings into " CONFIG
                                ", which the package installs, and restart containerd");
    if (keeps_its_runtimes(&config, ctx) && !containerd_has_registries(ctx))
        return 0;
    if (check_default_runtime(&config, err) || plan_files(plan, &config, err))
        return -1;
    if (config.activates_table)
        plan_note(plan,
                  "the CRI settings in " CONFIG " had no effect without a version, and now do");
    if (config.layout != containerd_layouts &&
        toml_get(config.files->document, containerd_layouts->cri))
        plan_note(plan,
                  "containerd %s ignores [plugins.cri] in " CONFIG "; move its settings "
                  "into the tables of version 3",
                  config.release);

    unsigned turns = plan_limits(plan, "containerd");
    /* Containers outlive containerd, unless its unit takes them or Docker down with it. */
    plan_service(plan,
                 (struct service_state){
                     .name = "containerd",
                     .health = "ctr plugins ls | grep -E 'grpc\\.v1 +cri .* ok'",
                     .restart_effects =
                         facts_service(facts, "containerd").kills_children ? EFFECT_DISRUPT : turns,
                 });
    return 0;
}

/* A drop-in may have left the imports since gkube edited it. */
static struct strlist edited_paths(const struct facts *facts)
{
    struct strlist paths = list_of(LIST_OF(CONFIG)),
                   imported = facts_found(facts, "containerd-file");
    for (size_t i = 0; i < facts->file_count; i++) {
        const char *path = facts->files[i].path;
        if ((str_starts(path, DROP_INS) || strlist_has(imported, path)) &&
            !strlist_has(paths, path))
            strlist_add(&paths, path);
    }
    return paths;
}

static int undo_containerd(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    struct strlist paths = edited_paths(ctx->facts);
    STRLIST_EACH(path, paths)
        if (plan_toml_undo(plan, config_change(path), err))
            return -1;
    plan_restart_if_harmless(plan, "containerd",
                             facts_service(ctx->facts, "containerd").kills_children);
    return 0;
}

const struct step step_containerd = {
    .name = "containerd",
    .applies = uses_containerd,
    .if_adopted = on_gpu_hosts,
    .decide = decide_containerd,
    .needs = STEPS(&step_runtime_packages, &step_registries, &step_system, &step_toolkit),
    .files = LIST_OF(CONFIG, EDITS(CONFIG), LIMITS_DROP_IN("containerd")),
    .probes = LIST_OF(CONTAINERD_IMPORTS, RUNTIME_UNITS),
    .services = LIST_OF("containerd.service"),
};

const struct step step_undo_containerd = {
    .name = "undo-containerd",
    .decide = undo_containerd,
    .needs = STEPS(&step_reset, &step_undo_registries),
    .files = LIST_OF(CONFIG, ORIGINAL(CONFIG), EDITS(CONFIG), DROP_INS "*.toml",
                     ORIGINAL(DROP_INS "*.toml"), EDITS(DROP_INS "*.toml")),
    .paths = LIST_OF(NO_ORIGINAL(CONFIG)),
    .probes = LIST_OF(CONTAINERD_IMPORTS),
    .services = LIST_OF("containerd.service"),
};
