/*
 * Every container's shim takes an inotify instance, and the kernel allows root 128. A file in
 * sysctl.d would also lower a higher limit at the next boot, so a unit compares before it writes.
 */
#include "components/component.h"
#include "components/kubernetes/membership/membership.h"
#include "components/os/system/system.h"

#define SERVICE "gkube-inotify"
#define UNIT "/etc/systemd/system/" SERVICE ".service"
#define INSTANCES "fs.inotify.max_user_instances"
#define WATCHES "fs.inotify.max_user_watches"

static const struct floor {
    const char *key;
    long least;
} floors[] = {{INSTANCES, 8192}, {WATCHES, 524288}};

static const char *file_name(const struct floor *floor)
{
    return strrchr(floor->key, '.') + 1;
}

static const char *unit_text(void)
{
    struct strbuf text = {0};
    strbuf_add(&text, template_text("files/gkube-inotify.service"));
    for (const struct floor *floor = floors; floor < floors + LENGTH(floors); floor++)
        strbuf_addf(&text,
                    "ExecStart=/bin/sh -c 'f=/proc/sys/fs/inotify/%s; [ ! -w $$f ] || "
                    "[ $$(cat $$f) -ge %ld ] || echo %ld >$$f'\n",
                    file_name(floor), floor->least, floor->least);
    return text.data;
}

static int decide_inotify(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    struct strlist writable = facts_found(ctx->facts, "writable-inotify");
    bool must_raise = false;
    for (const struct floor *floor = floors; floor < floors + LENGTH(floors); floor++) {
        long value;
        if (!str_to_long(str_or(json_member(ctx->facts->sysctls, floor->key), ""), &value) ||
            value >= floor->least)
            continue;
        if (strlist_has(writable, file_name(floor)))
            must_raise = true;
        else
            plan_note(
                plan,
                "%s is %ld and read-only here, so pods may fail with \"too many open files\"; "
                "run `sysctl -w %s=%ld` on the machine that runs this container",
                floor->key, value, floor->key, floor->least);
    }
    if (!writable.count)
        return 0;
    /* systemd finds a new unit without a reload. */
    plan_file(plan, (struct file_change){UNIT, unit_text(), .mode = 0644});
    plan_service(plan, (struct service_state){.name = SERVICE, .restart = must_raise});
    return 0;
}

static int undo_inotify(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_unit_removal(plan, SERVICE, UNIT);
    return 0;
}

const struct step step_inotify = {
    .name = "inotify",
    .decide = decide_inotify,
    .needs = STEPS(&step_system),
    .files = LIST_OF(UNIT),
    .services = LIST_OF(SERVICE ".service"),
    .sysctls = LIST_OF(INSTANCES, WATCHES),
    .probes = LIST_OF("probes/inotify.sh"),
};

const struct step step_undo_inotify = {
    .name = "undo-inotify",
    .decide = undo_inotify,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(UNIT),
};
