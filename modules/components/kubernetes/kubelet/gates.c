/* Feature gates: those that a kubelet's version needs for GPUs, and those that it would refuse. */
#include "components/component.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/legacy/legacy.h"
#include "host/kubelet_facts.h"

static json_t *gates_in(struct strlist arguments)
{
    json_t *gates = json_object();
    struct strlist pairs =
        str_split(strlist_join(flag_values(arguments, "--feature-gates"), ","), ',');
    STRLIST_EACH(pair, pairs) {
        struct strlist parts = str_split(pair, '=');
        if (parts.count == 2)
            json_set_member(gates, str_trim(parts.items[0]),
                            json_boolean(flag_is_on(str_trim(parts.items[1]))));
    }
    return gates;
}

struct strlist kubelet_flags(const struct step_context *ctx, struct strlist own_arguments)
{
    const char *version = kubelet_facts(ctx->facts).version;
    json_t *own = gates_in(own_arguments), *gates = json_copy(own);
    struct strlist flags =
        on_gpu_hosts(ctx) ? legacy_gpu_flags(version, own_arguments, gates) : (struct strlist){0};
    if (!flag_value(own_arguments, "--config"))
        json_object_update(gates, ctx->cluster->kubernetes.feature_gates);
    /* The oldest kubelets keep only the last --feature-gates, so it repeats their own. */
    if (!json_equal(gates, own))
        strlist_add(&flags, str_format("--feature-gates=%s", gates_flag(gates)));
    return flags;
}

static int refuse_gate(struct kubelet_facts kubelet, const char *gate, const char *reason,
                       struct error *err)
{
    error_set(err, ERROR_UNSUPPORTED,
              "kubelet %s would not start with `kubernetes.feature_gates`: %s", kubelet.version,
              reason);
    const char *nearest =
        str_starts(reason, "unrecognized") ? str_nearest(gate, kubelet.known_gates) : NULL;
    if (nearest)
        return fail_hint(err, "did you mean %s?", nearest);
    return fail_hint(err, "remove that gate from the inventory; `kubelet --help` on the host lists "
                          "those that can be changed");
}

static int check_known(struct kubelet_facts kubelet, const json_t *gates, struct error *err)
{
    if (kubelet.gate_error)
        return refuse_gate(kubelet, str_or(strrchr(kubelet.gate_error, ' '), " ") + 1,
                           kubelet.gate_error, err);
    struct strlist names = json_keys(gates);
    STRLIST_EACH(name, names)
        if (kubelet.known_gates.count && !strlist_has(kubelet.known_gates, name))
            return refuse_gate(kubelet, name, str_format("unrecognized feature gate: %s", name),
                               err);
    return 0;
}

/* A flag overrides the configuration file. */
static int check_not_overridden(struct kubelet_facts kubelet, const json_t *gates,
                                struct error *err)
{
    json_t *flagged =
        flag_value(kubelet.arguments, "--config") ? gates_in(kubelet.arguments) : NULL;
    struct strlist names = json_keys(gates);
    STRLIST_EACH(name, names) {
        json_t *value = json_object_get(flagged, name);
        if (!value || json_equal(value, json_object_get(gates, name)))
            continue;
        error_set(err, ERROR_UNSUPPORTED,
                  "the kubelet's --feature-gates has %s=%s, which would override the inventory",
                  name, json_is_true(value) ? "true" : "false");
        return fail_hint(err, "remove it from one of them; `systemctl cat kubelet` on the host "
                              "shows where its flags come from");
    }
    return 0;
}

int check_gates(const struct step_context *ctx, struct error *err)
{
    const json_t *gates = ctx->cluster->kubernetes.feature_gates;
    struct kubelet_facts kubelet = kubelet_facts(ctx->facts);
    /* A kubelet that is about to be replaced is not checked. */
    if (!facts_joined(ctx->facts) && !str_equal(kubelet.version, ctx->target->kubernetes_version))
        return 0;
    return check_known(kubelet, gates, err) || check_not_overridden(kubelet, gates, err) ? -1 : 0;
}
