/* The runtime's proxy. Scripts get theirs from the engine. */
#include "engine/access.h"
#include "format/template.h"
#include "steps/runtime_files.h"
#include "steps/steps.h"

#define VARIABLES "/etc/default/gkube-proxy"
#define DROP_IN(service) "/etc/systemd/system/" service ".service.d/gkube-proxy.conf"

static const char *variables_text(const struct scene *scene)
{
    const char *url = proxy_for(scene).url, *exceptions = no_proxy_list(scene);
    return str_format("# Written by gkube.\nHTTP_PROXY=%s\nHTTPS_PROXY=%s\nNO_PROXY=%s\n", url, url,
                      exceptions);
}

/* A node that comes or goes is no reason to restart the runtime on all others. */
static const char *needed_part(const char *text)
{
    struct strlist entries = str_split(str_trim(str_or(text, "")), ',');
    for (size_t i = 0; i < entries.count; i++)
        if (str_equal(entries.items[i], LAST_NEEDED_EXCEPTION))
            entries.count = i;
    return strlist_join(entries, ",");
}

/* Without its variables the drop-in does nothing, so systemd need not reload. */
static void plan_removal(struct plan *plan, const char *service)
{
    plan_file(plan, (struct file_change){.path = str_format(DROP_IN("%s"), service)});
    plan_file(plan, (struct file_change){.path = VARIABLES, .pending = service});
}

/* A runtime that has a proxy of its own, or that serves a cluster without one, is left as it is. */
static bool wants_proxy(const struct scene *scene)
{
    const struct facts *facts = scene->facts;
    if (scene->cluster->proxy)
        return true;
    return proxy_for(scene).url &&
           !strlist_has(facts_found(facts, "runtime-has-proxy"), scene->target->runtime) &&
           (facts_has_path(facts, VARIABLES) || (!facts_joined(facts) && !scene->wishes->bundle));
}

static int decide_proxy(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    const struct facts *facts = scene->facts;
    const char *service = scene->target->runtime;
    if (wants_proxy(scene)) {
        const char *text = variables_text(scene), *old = facts_text(facts, VARIABLES);
        if (str_equal(needed_part(text), needed_part(old)))
            text = old;
        plan_file(plan, (struct file_change){str_format(DROP_IN("%s"), service),
                                             template_text("files/proxy.conf"), .mode = 0644,
                                             .pending = service, .is_unit = true});
        plan_file(plan, (struct file_change){VARIABLES, text, .mode = 0600, .pending = service});
    } else {
        plan_removal(plan, service);
    }
    if (plan->count && facts_service(facts, service).active)
        plan_service(plan, runtime_service(facts, service));
    return 0;
}

static int undo_proxy(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    const struct facts *facts = scene->facts;
    const char *service =
        facts_has_path(facts, DROP_IN(RUNTIME_DOCKER)) ? RUNTIME_DOCKER : RUNTIME_CONTAINERD;
    plan_removal(plan, service);
    plan_gentle_restart(plan, service, runtime_service(facts, service).restart_effects);
    return 0;
}

static const char *const files[] = {VARIABLES, DROP_IN(RUNTIME_CONTAINERD), DROP_IN(RUNTIME_DOCKER),
                                    NULL};

const struct step step_proxy = {
    .name = "proxy",
    .decide = decide_proxy,
    .needs = LIST_OF("runtime-packages"),
    .files = files,
    .services = LIST_OF("containerd.service", "docker.service"),
};

const struct step step_undo_proxy = {
    .name = "undo-proxy",
    .decide = undo_proxy,
    .needs = LIST_OF("reset", "undo-cri-dockerd"),
    .files = files,
    .services = LIST_OF("containerd.service", "docker.service"),
};
