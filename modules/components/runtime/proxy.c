/* The runtime's proxy. Scripts get theirs from the engine. */
#include "components/component.h"
#include "components/kubernetes/membership/membership.h"
#include "components/runtime/runtime.h"

#define VARIABLES "/etc/default/gkube-proxy"
#define DROP_IN(service) "/etc/systemd/system/" service ".service.d/gkube-proxy.conf"

static const char *variables_text(const struct step_context *ctx)
{
    const char *url = proxy_for(ctx).url, *exceptions = no_proxy_list(ctx);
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
static bool wants_proxy(const struct step_context *ctx)
{
    const struct facts *facts = ctx->facts;
    if (ctx->cluster->proxy)
        return true;
    return proxy_for(ctx).url &&
           !strlist_has(facts_found(facts, "runtime-has-proxy"), ctx->target->runtime) &&
           (facts_has_path(facts, VARIABLES) || (!facts_joined(facts) && !ctx->options->bundle));
}

static int decide_proxy(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const struct facts *facts = ctx->facts;
    const char *service = ctx->target->runtime;
    if (wants_proxy(ctx)) {
        const char *text = variables_text(ctx), *old = facts_text(facts, VARIABLES);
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

static int undo_proxy(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const struct facts *facts = ctx->facts;
    const char *service =
        facts_has_path(facts, DROP_IN(RUNTIME_DOCKER)) ? RUNTIME_DOCKER : RUNTIME_CONTAINERD;
    plan_removal(plan, service);
    plan_restart_if_harmless(plan, service, runtime_service(facts, service).restart_effects);
    return 0;
}

static const char *const files[] = {VARIABLES, DROP_IN(RUNTIME_CONTAINERD), DROP_IN(RUNTIME_DOCKER),
                                    NULL};

const struct step step_proxy = {
    .name = "proxy",
    .if_adopted = on_gpu_hosts,
    .decide = decide_proxy,
    .needs = STEPS(&step_runtime_packages),
    .files = files,
    .services = LIST_OF("containerd.service", "docker.service"),
};

const struct step step_undo_proxy = {
    .name = "undo-proxy",
    .decide = undo_proxy,
    .needs = STEPS(&step_reset, &step_undo_cri_dockerd),
    .files = files,
    .services = LIST_OF("containerd.service", "docker.service"),
};
