/*
 * A kubelet that someone else installed. Settings go into the configuration file that it runs with.
 * One that is too old to have such a file gets a drop-in, which adds flags to its own command.
 */
#include "components/component.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/kubernetes/membership/membership.h"
#include "components/shared_file.h"
#include "host/kubelet_facts.h"

#define FLAGS_LINE "Environment=\"GKUBE_ARGS="

/* What it runs with, less the flags that the drop-in adds. */
static struct strlist own_arguments(const struct facts *facts)
{
    struct strlist arguments = kubelet_facts(facts).arguments;
    const char *line = strstr(str_or(facts_text(facts, KUBELET_DROP_IN), ""), FLAGS_LINE);
    struct strlist added =
        str_words(line ? str_split(line + strlen(FLAGS_LINE), '"').items[0] : "");
    while (added.count && arguments.count &&
           str_equal(added.items[--added.count], arguments.items[arguments.count - 1]))
        arguments.count--;
    return arguments;
}

/* A kubelet that does not run cannot say, and may need the change to run again. */
static const char *config_path(const struct facts *facts)
{
    struct strlist arguments = kubelet_facts(facts).arguments;
    if (arguments.count)
        return flag_value(arguments, "--config");
    return facts_text(facts, KUBELET_CONFIG) ? KUBELET_CONFIG : NULL;
}

static int plan_drop_in(struct plan *plan, struct strlist flags, struct error *err)
{
    struct kubelet_facts kubelet = kubelet_facts(plan->ctx->facts);
    const char *words = strlist_join(flags, " ");
    if (flags.count && (!kubelet.version || !kubelet.command || !kubelet.arguments.count ||
                        strpbrk(words, "\"'\\%$"))) {
        error_set(err, ERROR_UNSUPPORTED, "the kubelet needs %s, but kubelet.service %s", words,
                  kubelet.arguments.count ? "starts it in a way that gkube cannot add flags to"
                                          : "is not running");
        return fail_hint(err, "%s, and run the command again",
                         kubelet.arguments.count ? "add that by hand" : "start it");
    }
    const char *text =
        str_format("# Written by gkube. Remove it before you upgrade the kubelet.\n"
                   "[Service]\n" FLAGS_LINE "%s\"\nExecStart=\nExecStart=%s $GKUBE_ARGS\n",
                   words, str_or(kubelet.command, ""));
    plan_file(plan,
              (struct file_change){KUBELET_DROP_IN, flags.count ? text : NULL, .mode = 0644,
                                   .pending = "kubelet", .is_unit = true, .is_drop_in = true});
    return 0;
}

static bool must_restart(const struct plan *plan)
{
    const struct facts *facts = plan->ctx->facts;
    return plan->count || facts_pending(facts, "kubelet") || facts_pending(facts, "kubelet-unit");
}

int plan_adopted_kubelet(struct plan *plan, struct error *err)
{
    const struct step_context *ctx = plan->ctx;
    const char *path = config_path(ctx->facts);
    if (!path && json_object_size(ctx->cluster->kubernetes.kubelet)) {
        error_set(err, ERROR_UNSUPPORTED,
                  "this kubelet runs with no --config, so `kubernetes.kubelet` cannot reach it");
        return fail_hint(err,
                         "remove those settings from the inventory, and give it flags by hand");
    }

    json_t *settings = path ? kubelet_settings(ctx) : json_object();
    bool has_settings = json_object_size(settings) || facts_has_path(ctx->facts, MERGED_RECORD);
    if (path && has_settings && plan_kubelet_config(plan, path, settings, err))
        return -1;
    struct strlist arguments = own_arguments(ctx->facts);
    if (path && !arguments.count)
        arguments = list_of(LIST_OF("--config", path));
    if (plan_drop_in(plan, kubelet_flags(ctx, arguments), err))
        return -1;

    if (must_restart(plan))
        plan_kubelet_in_turn(plan, kubelet_service(ctx));
    const char *record = json_object_size(settings) ? json_pretty(kubelet_record(settings)) : NULL;
    plan_file(plan, (struct file_change){MERGED_RECORD, record, .mode = 0644});
    return 0;
}

static int undo_kubelet(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const char *path = config_path(ctx->facts);
    if (path && facts_has_path(ctx->facts, MERGED_RECORD) &&
        plan_kubelet_config(plan, path, json_object(), err))
        return -1;
    if (plan_drop_in(plan, (struct strlist){0}, err))
        return -1;
    if (must_restart(plan) && ctx->purpose == TO_DESTROY &&
        facts_service(ctx->facts, "kubelet").active)
        plan_kubelet_in_turn(plan, kubelet_service(ctx));
    return 0;
}

const struct step step_undo_kubelet = {
    .name = "undo-kubelet",
    .applies = on_adopted_hosts,
    .decide = undo_kubelet,
    .needs = STEPS(&step_drain),
    .files = LIST_OF(KUBELET_DROP_IN, KUBELET_CONFIG, ORIGINAL(KUBELET_CONFIG), MERGED_RECORD),
};
