/* With several masters, each node reaches the API through an HAProxy of its own. */
#include "components/component.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/membership/membership.h"
#include "components/os/packages/packages.h"

#define UNIT "/etc/systemd/system/" API_PROXY ".service"
#define CONFIG "/etc/gkube/api-proxy.cfg"

static bool where_wanted(const struct step_context *ctx)
{
    return target_uses_api_proxy(ctx->target);
}

static int decide_api_proxy(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    struct strbuf config = {0};
    struct strlist names = json_keys(ctx->target->masters);
    strbuf_add(&config, template_text("files/api-proxy.cfg"));
    STRLIST_EACH(name, names)
        strbuf_addf(&config, "    server %s %s:%d\n", name, json_member(ctx->target->masters, name),
                    API_PORT);

    plan_file(plan, (struct file_change){CONFIG, config.data, .mode = 0644, .pending = API_PROXY,
                                         .validate = "haproxy -c -q -f \"$1\""});
    plan_file(plan, (struct file_change){UNIT, template_text("files/" API_PROXY ".service"),
                                         .mode = 0644, .pending = API_PROXY, .is_unit = true});
    plan_service(plan, (struct service_state){
                           API_PROXY, .health = "ss -Hltn src " API_PROXY_ENDPOINT " | grep -q ."});
    return 0;
}

static int undo_api_proxy(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (facts_text(ctx->facts, UNIT) || facts_text(ctx->facts, CONFIG))
        plan_script(plan, "remove " API_PROXY, "steps/gpu/remove-unit.sh",
                    json_pack("{s:s, s:[s, s]}", "service", API_PROXY, "files", UNIT, CONFIG));
    return 0;
}

const struct step step_api_proxy = {
    .name = "api-proxy",
    .applies = where_wanted,
    .decide = decide_api_proxy,
    .needs = STEPS(&step_tools),
    .files = LIST_OF(UNIT, CONFIG),
    .services = LIST_OF(API_PROXY ".service"),
};

const struct step step_undo_api_proxy = {
    .name = "undo-api-proxy",
    .decide = undo_api_proxy,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(UNIT, CONFIG),
};
