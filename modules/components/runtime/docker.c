/* Merges what Kubernetes and the GPUs need into Docker's configuration. */
#include "components/component.h"
#include "components/gpu/isolation/isolation.h"
#include "components/gpu/toolkit/toolkit.h"
#include "components/kubernetes/membership/membership.h"
#include "components/os/system/system.h"
#include "components/runtime/docker_flags.h"
#include "components/runtime/runtime.h"
#include "components/runtime/unit_flags.h"
#include "components/shared_file.h"
#include "format/utf8.h"

#define CGROUP_OPTION "native.cgroupdriver="

/* An edit would replace whatever else stands in these places. */
static const char *malformed_key(const json_t *config)
{
    json_t *options = json_at(config, "exec-opts");
    if (options && !json_is_null(options) &&
        (!json_is_array(options) || json_to_strlist(options).count < json_array_size(options)))
        return "exec-opts";
    for (const char *const *key = LIST_OF("runtimes", "runtimes.nvidia"); *key; key++) {
        json_t *value = json_at(config, *key);
        if (value && !json_is_null(value) && !json_is_object(value))
            return *key;
    }
    return NULL;
}

static size_t line_of(const char *text, const char *key)
{
    struct strlist lines = str_lines(text), parts = str_split(key, '.');
    size_t line = 0;
    STRLIST_EACH(part, parts)
        while (line + 1 < lines.count &&
               !str_contains(lines.items[line], str_format("\"%s\":", part)) &&
               !str_contains(lines.items[line], str_format("\"%s\" :", part)))
            line++;
    return line + 1;
}

static json_t *read_config(const char *text, struct error *err)
{
    text = str_starts(text, UTF8_MARK) ? text + strlen(UTF8_MARK) : str_or(text, "");
    json_t *config = *str_trim(text) ? json_parse(text, DAEMON_JSON, err) : json_object();
    const char *key = malformed_key(config);
    if (json_is_object(config) && !key)
        return config;
    if (key)
        error_set(err, ERROR_INVALID_FILE, DAEMON_JSON ":%zu: %s is not %s", line_of(text, key),
                  key, str_equal(key, "exec-opts") ? "a list of strings" : "an object");
    else if (config)
        error_set(err, ERROR_INVALID_FILE, DAEMON_JSON ":1: the file does not hold a JSON object");
    refuse_invalid_file(err);
    return NULL;
}

/* Docker ignores case and spaces in an option's name. */
static bool is_cgroup_option(const char *option)
{
    return option && str_starts(str_lower(strlist_join(str_words(option), "")), CGROUP_OPTION);
}

static void use_cgroups(json_t *config, const char *driver)
{
    const char *wanted = str_format(CGROUP_OPTION "%s", driver);
    struct strlist options = json_to_strlist(json_at(config, "exec-opts"));
    bool found = false;
    for (size_t i = 0; i < options.count; i++) {
        if (is_cgroup_option(options.items[i])) {
            options.items[i] = wanted;
            found = true;
        }
    }
    if (!found)
        strlist_add(&options, wanted);
    json_set(config, "exec-opts", json_from_strlist(options));
}

/* Docker must default to the NVIDIA runtime: the kubelet cannot ask for one per pod. */
static void use_nvidia_runtime(json_t *config, const char *binary)
{
    json_put(config, "default-runtime", "nvidia");
    if (!str_equal(binary, NVIDIA_RUNTIME) ||
        !str_equal(json_text(config, "runtimes.nvidia.path"), "nvidia-container-runtime"))
        json_put(config, "runtimes.nvidia.path", binary);
}

static json_t *edited(const json_t *before, const struct step_context *ctx)
{
    json_t *config = json_deep_copy(before);
    if (!facts_adopted(ctx->facts))
        use_cgroups(config, target_cgroup_driver(ctx->target));
    if (on_gpu_hosts(ctx))
        use_nvidia_runtime(config, nvidia_runtime(ctx));
    return config;
}

static int decide_docker(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const struct facts *facts = ctx->facts;
    json_t *before = read_config(facts_text(facts, DAEMON_JSON), err);
    if (!before)
        return -1;
    json_t *config = edited(before, ctx);
    docker_defer_to_flags(facts, before, config);

    /* A restart stops containers, so it is the running daemon that decides on one, not the file. */
    const struct docker_facts *running = &facts->docker;
    bool new_cgroups = running->cgroup_driver && !facts_adopted(facts) &&
                       !str_equal(running->cgroup_driver, target_cgroup_driver(ctx->target));
    bool new_runtime = running->default_runtime && on_gpu_hosts(ctx) &&
                       !str_equal(running->default_runtime, "nvidia");

    bool can_validate = version_at_least(facts_program(facts, "dockerd"), "23");
    bool new_binary = running->default_runtime && !new_cgroups && !new_runtime &&
                      !json_equal(json_at(before, "runtimes"), json_at(config, "runtimes")) &&
                      json_at(config, "runtimes");
    if (!json_equal(before, config))
        plan_file(plan,
                  (struct file_change){
                      DAEMON_JSON, json_pretty(config),
                      .pending = new_binary ? DOCKER_RELOAD : NULL,
                      .validate = can_validate ? "dockerd --validate --config-file \"$1\"" : NULL});
    else if (can_validate && (new_cgroups || new_runtime))
        plan_script(plan, "check " DAEMON_JSON, "steps/runtime/validate-docker.sh", NULL)->hint =
            "Docker keeps running unchanged; correct the file, and run the command again";
    plan_service(plan,
                 (struct service_state){
                     .name = "docker",
                     .health = "docker info",
                     .restart = new_cgroups || new_runtime,
                     .restart_effects = running->live_restore && !new_cgroups ? 0 : EFFECT_DISRUPT,
                 });
    if (new_binary)
        plan_script(plan, "reload Docker's runtimes", "steps/runtime/reload-docker.sh", NULL);
    return docker_check_flags(plan, config, err);
}

static void restore_key(json_t *object, const json_t *original, const char *key)
{
    if (json_object_get(original, key))
        json_set_member(object, key, json_object_get(original, key));
    else
        json_object_del(object, key);
}

static void revert_cgroups(json_t *current, const json_t *original, const char *driver)
{
    const char *gkubes = str_format(CGROUP_OPTION "%s", driver);
    const char *own = NULL;
    JSON_EACH(option, json_at(original, "exec-opts"))
        if (is_cgroup_option(json_string_value(option)))
            own = json_string_value(option);

    struct strlist options = json_to_strlist(json_at(current, "exec-opts")), kept = {0};
    STRLIST_EACH(option, options)
        if (!str_equal(option, gkubes) || own)
            strlist_add(&kept, str_equal(option, gkubes) ? own : option);
    if (kept.count)
        json_set(current, "exec-opts", json_from_strlist(kept));
    else if (options.count)
        restore_key(current, json_array_size(json_at(original, "exec-opts")) ? NULL : original,
                    "exec-opts");
}

/* Whatever GPUs the host has now. A runtime that someone has added to keeps its path. */
static void revert_nvidia_runtime(json_t *current, const json_t *original)
{
    if (str_equal(json_text(current, "default-runtime"), "nvidia"))
        restore_key(current, original, "default-runtime");

    json_t *runtimes = json_at(current, "runtimes"), *nvidia = json_at(runtimes, "nvidia");
    if (!strlist_has(list_of(LIST_OF(NVIDIA_RUNTIME, ISOLATING_RUNTIME)),
                     json_text(nvidia, "path")))
        return;
    if (json_at(original, "runtimes.nvidia.path"))
        restore_key(nvidia, json_at(original, "runtimes.nvidia"), "path");
    else if (json_object_size(nvidia) == 1)
        restore_key(runtimes, json_at(original, "runtimes"), "nvidia");
    if (!json_object_size(runtimes) && !json_object_size(json_at(original, "runtimes")))
        restore_key(current, original, "runtimes");
}

static int undo_docker(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const char *text = facts_text(ctx->facts, DAEMON_JSON), *original_text;
    if (!text || !was_edited(ctx->facts, DAEMON_JSON, &original_text))
        return 0;
    json_t *current = read_config(text, err),
           *original = current ? read_config(original_text, err) : NULL;
    if (!original)
        return -1;

    if (!facts_adopted(ctx->facts))
        revert_cgroups(current, original, target_cgroup_driver(ctx->target));
    revert_nvidia_runtime(current, original);
    plan_file(plan,
              (struct file_change){.path = DAEMON_JSON,
                                   .text = json_equal(current, original) ? original_text
                                                                         : json_pretty(current)});
    plan_restart_if_harmless(plan, "docker", true);
    return 0;
}

const struct step step_docker = {
    .name = "docker",
    .applies = uses_docker,
    .if_adopted = on_gpu_hosts,
    .decide = decide_docker,
    .needs = STEPS(&step_runtime_packages, &step_registries, &step_system, &step_docker_limits,
                   &step_toolkit),
    .files = LIST_OF(DAEMON_JSON),
    .probes = LIST_OF(RUNTIME_UNITS),
    .services = LIST_OF("docker.service"),
};

const struct step step_undo_docker = {
    .name = "undo-docker",
    .decide = undo_docker,
    .needs = STEPS(&step_reset, &step_undo_registries, &step_undo_cri_dockerd),
    .files = LIST_OF(DAEMON_JSON, ORIGINAL(DAEMON_JSON)),
    .paths = LIST_OF(NO_ORIGINAL(DAEMON_JSON)),
    .services = LIST_OF("docker.service"),
};
