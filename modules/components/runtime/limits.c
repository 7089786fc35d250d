/*
 * Containers inherit their limits from the daemon that starts them, and systemd's defaults are too
 * low for training: 1024 open files, and too little locked memory for RDMA.
 */
#include <limits.h>

#include "components/component.h"
#include "components/kubernetes/membership/membership.h"
#include "components/runtime/runtime.h"
#include "components/runtime/unit_flags.h"

static const struct limit {
    const char *key, *wanted;
    bool only_with_gpus;
} limits[] = {
    {"LimitNOFILE", "1048576", false},
    {"LimitMEMLOCK", "infinity", true},
};

static unsigned long long amount(const char *value)
{
    return *value >= '0' && *value <= '9' ? strtoull(value, NULL, 10) : ULLONG_MAX;
}

/* The last value of a key among lines of KEY=VALUE, or NULL. */
static const char *value_in(struct strlist lines, const char *key)
{
    const char *value = NULL;
    STRLIST_EACH(line, lines) {
        struct strlist sides = str_split(line, '=');
        if (sides.count == 2 && str_equal(str_trim(sides.items[0]), key))
            value = str_or(str_trim(sides.items[1]), value);
    }
    return value;
}

static bool is_packaged_unit(const char *path)
{
    return (str_starts(path, "/lib/") || str_starts(path, "/usr/lib/")) &&
           str_ends(path, ".service");
}

/* What the service has without gkube's drop-in, as VALUE or SOFT:HARD. NULL if that is unknown, or
 * its administrator's choice. */
static const char *stock_value(const struct facts *facts, const char *service, const char *key)
{
    const char *packaged = NULL;
    struct strlist paths = unit_files(facts, service);
    STRLIST_EACH(path, paths) {
        const char *value = value_in(str_lines(facts_probed_text(facts, path)), key);
        if (!value || str_ends(path, "/" LIMITS_NAME))
            continue;
        if (!is_packaged_unit(path))
            return NULL;
        packaged = value;
    }
    struct strlist defaults = facts_found(facts, "default-limit");
    const char *soft = value_in(defaults, str_format("Default%sSoft", key)),
               *hard = value_in(defaults, str_format("Default%s", key));
    return str_or(packaged, soft && hard ? str_format("%s:%s", soft, hard) : NULL);
}

/* NULL where the service needs none. A higher hard limit stays. */
static const char *raising_line(const struct step_context *ctx, const char *service,
                                const struct limit *limit)
{
    const char *stock = stock_value(ctx->facts, service, limit->key);
    if (!stock || amount(stock) >= amount(limit->wanted) ||
        (limit->only_with_gpus && !has_gpus(ctx)))
        return NULL;
    const char *hard = strchr(stock, ':');
    bool is_higher = hard && amount(hard + 1) > amount(limit->wanted);
    return str_format("%s=%s%s\n", limit->key, limit->wanted, is_higher ? hard : "");
}

/* Files decide, and not what the daemon got: in a container systemd gives it only what it can. */
unsigned plan_limits(struct plan *plan, const char *service)
{
    const struct facts *facts = plan->ctx->facts;
    if (facts_adopted(facts))
        return 0;
    struct file_change file = {str_format(LIMITS_DROP_IN("%s"), service), .mode = 0644};
    struct strbuf lines = {0};
    for (size_t i = 0; i < LENGTH(limits); i++) {
        const char *line = raising_line(plan->ctx, service, &limits[i]);
        strbuf_add(&lines, str_or(line, ""));
        /* A line that only goes away is not worth a restart. */
        if (line && !str_contains(facts_text(facts, file.path), line))
            file.pending = service;
    }
    file.is_unit = file.is_drop_in = file.pending != NULL;
    if (lines.length)
        file.text = str_format("# Written by gkube. Containers inherit these limits; a drop-in of "
                               "your own overrides them.\n[Service]\n%s",
                               lines.data);
    plan_file(plan, file);
    return file.pending && facts_joined(facts) ? EFFECT_TAKE_TURNS : 0;
}

static bool starts_own_containerd(const struct facts *facts)
{
    struct service containerd = facts_service(facts, RUNTIME_CONTAINERD);
    if (!containerd.exists || containerd.masked)
        return true;
    return !containerd.active && facts_service(facts, RUNTIME_DOCKER).active &&
           !unit_flag(facts, RUNTIME_DOCKER, list_of(LIST_OF("--containerd"))).name;
}

/* Docker's containers are containerd's children, and Docker's own only if it starts that itself. */
static int decide_docker_limits(const struct step_context *ctx, struct plan *plan,
                                struct error *err)
{
    (void)err;
    const struct facts *facts = ctx->facts;
    if (!facts_program(facts, "dockerd"))
        return ctx->ahead ? plan_defer(plan, "raise the limits that Docker's containers inherit")
                          : 0;
    struct service_state service =
        runtime_service(facts, starts_own_containerd(facts) ? RUNTIME_DOCKER : RUNTIME_CONTAINERD);
    unsigned turns = plan_limits(plan, service.name);
    service.restart_effects |= turns;
    bool is_new = plan->count && plan->actions->file.pending;
    if (is_new || facts_pending(facts, str_format("%s-unit", service.name)))
        plan_service(plan, service);
    return 0;
}

/* The limits last until the next boot, which spares other containers a reload and a restart. */
static int undo_limits(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_file(plan, (struct file_change){.path = LIMITS_DROP_IN(RUNTIME_CONTAINERD)});
    plan_file(plan, (struct file_change){.path = LIMITS_DROP_IN(RUNTIME_DOCKER)});
    return 0;
}

const struct step step_docker_limits = {
    .name = "docker-limits",
    .applies = uses_docker,
    .decide = decide_docker_limits,
    .needs = STEPS(&step_runtime_packages, &step_registries),
    .files = LIST_OF(LIMITS_DROP_IN(RUNTIME_CONTAINERD), LIMITS_DROP_IN(RUNTIME_DOCKER)),
    .probes = LIST_OF(RUNTIME_UNITS),
    .services = LIST_OF("containerd.service", "docker.service"),
};

const struct step step_undo_limits = {
    .name = "undo-limits",
    .decide = undo_limits,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(LIMITS_DROP_IN(RUNTIME_CONTAINERD), LIMITS_DROP_IN(RUNTIME_DOCKER)),
};
