/* The kubelet, and Kubernetes' other binaries. */
#include "components/component.h"
#include "base/defaults.h"
#include "cluster/admission.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/runtime/runtime.h"
#include "components/shared_file.h"

static int check_kubelet_package(const struct step_context *ctx, struct error *err)
{
    if (!facts_package(ctx->facts, "kubelet"))
        return 0;
    error_set(err, ERROR_UNSUPPORTED,
              "the package kubelet is installed, and its unit would override gkube's");
    return fail_hint(err, "run `%s kubelet kubeadm` on the host",
                     platform_uses_rpm(ctx->platform) ? "dnf remove" : "apt-get purge");
}

static int check_kubelet_flags(const struct step_context *ctx, struct error *err)
{
    static const struct {
        const char *version, *flags;
    } removed[] = {
        {"1.24", "--network-plugin --network-plugin-mtu --cni-bin-dir --cni-conf-dir "
                 "--cni-cache-dir --docker-endpoint --image-pull-progress-deadline"},
        {"1.27", "--container-runtime"},
    };
    struct strlist flags = facts_found(ctx->facts, "kubelet-flag");
    STRLIST_EACH(flag, flags)
        for (size_t i = 0; i < LENGTH(removed); i++)
            if (version_at_least(ctx->target->kubernetes_version, removed[i].version) &&
                strlist_has(str_words(removed[i].flags), flag))
                return found(err, NULL, "remove it from KUBELET_EXTRA_ARGS",
                             "/etc/default/kubelet has %s, which the kubelet refuses from %s on",
                             flag, removed[i].version);
    return 0;
}

static int diagnose_swap(const struct step_context *ctx, struct error *err)
{
    const struct facts *facts = ctx->facts;
    json_t *config = read_yaml_file(facts, KUBELET_CONFIG, &(struct error){0});
    if (!facts->swaps.count || json_is_false(json_at(config, "failSwapOn")) ||
        str_contains(facts_service(facts, "kubelet").command, "fail-swap-on") ||
        facts_adopted(facts))
        return 0;
    return found(err, strlist_join(facts->swaps, "\n"), RUN_UP,
                 "swap is on, and the kubelet does not start with it");
}

static int diagnose_kubelet(const struct step_context *ctx, struct error *err)
{
    if (facts_service(ctx->facts, "kubelet").active)
        return 0;
    return found(err, probed(ctx, "journal-kubelet"),
                 "fix the error in its log, and run `gkube up`", "the kubelet is not running");
}

static void add_sources(const struct step_context *ctx, struct strlist *urls)
{
    if (!facts_program(ctx->facts, "kubelet"))
        require_source(urls, ctx, SOURCE_KUBERNETES);
    if (!facts_has_path(ctx->facts, CNI_DIR "/bridge"))
        require_source(urls, ctx, SOURCE_CNI_PLUGINS);
}

/* On a master, kubeadm pulls its own images straight away. */
static void add_requirements(const struct step_context *ctx, struct requirements *requirements)
{
    struct strlist images = on_workers(ctx) ? node_images(ctx) : (struct strlist){0};
    STRLIST_EACH(image, images)
        strlist_add(&requirements->images, image);
    require_image(requirements, ctx, DNS_TEST_IMAGE);
    strlist_add(&requirements->peer_ports, "10250/tcp");
}

static const struct check checks[] = {
    {"kubelet-flags", check_kubelet_flags, .preflight = BEFORE_JOINING},
    {"kubelet-package", check_kubelet_package, .preflight = ON_OWN_HOSTS},
    {"swap", diagnose_swap, .needs = MEMBERSHIP | BASICS, .breaks = BASICS},
    {"kubelet", diagnose_kubelet, .needs = MEMBERSHIP | BASICS, .breaks = BASICS},
    {0},
};

const struct component component_kubelet = {
    .name = "kubelet",
    .steps = {[PREPARE] = STEPS(&step_binaries, &step_kubelet),
              [INSTALL] = STEPS(&step_kubelet_defaults, &step_kubelet_settings),
              [RECONFIGURE] = STEPS(&step_kubelet, &step_kubelet_defaults),
              [UNINSTALL] = STEPS(&step_undo_kubelet)},
    .checks = checks,
    .requires = add_requirements,
    .sources = add_sources,
};
