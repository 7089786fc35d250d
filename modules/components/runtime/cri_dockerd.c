/* cri-dockerd, which connects the kubelet to Docker since Kubernetes 1.24 dropped dockershim. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/kubernetes/membership/membership.h"
#include "components/runtime/runtime.h"

#define SERVICE "cri-docker"
#define KUBESPRAYS_SERVICE "cri-dockerd"
#define BINARY "/usr/local/bin/cri-dockerd"
#define UNIT "/etc/systemd/system/" SERVICE ".service"
#define SETTINGS "/etc/default/gkube-cri-docker"
#define SOCKET "/run/cri-dockerd.sock"

bool uses_dockershim(const struct step_context *ctx)
{
    return uses_docker(ctx) && release_has_dockershim(ctx->target->kubernetes_version);
}

static bool uses_cri_dockerd(const struct step_context *ctx)
{
    return uses_docker(ctx) && !uses_dockershim(ctx);
}

const char *cri_socket(const char *runtime, const char *kubernetes_version)
{
    if (!str_equal(runtime, RUNTIME_DOCKER))
        return "unix:///run/containerd/containerd.sock";
    return release_has_dockershim(kubernetes_version) ? "/var/run/dockershim.sock"
                                                      : "unix://" SOCKET;
}

/* With that gate on, cri-dockerd's streaming URLs are taken for HTTPS, and exec fails. */
void set_cri_dockerd_gate(json_t *settings, const struct step_context *ctx)
{
    const char *version = ctx->target->kubernetes_version,
               *gate = "featureGates.ExtendWebSocketsToKubelet";
    if (uses_docker(ctx) && release_has_websockets_gate(version) && !facts_adopted(ctx->facts) &&
        !json_at(settings, gate))
        json_set(settings, gate, json_false());
}

static bool is_gkubes(const struct facts *facts)
{
    return facts_text(facts, SETTINGS) ||
           str_starts(facts_text(facts, UNIT), "# Written by gkube.");
}

static void plan_download(const struct step_context *ctx, struct plan *plan)
{
    const char *processor = ctx->platform.processor->name;
    const char *url =
        str_format("%s/v" CRI_DOCKERD_VERSION "/cri-dockerd-" CRI_DOCKERD_VERSION ".%s.tgz",
                   mirror_url(ctx->cluster, SOURCE_CRI_DOCKERD), processor);
    plan_fetch(plan, "cri-dockerd " CRI_DOCKERD_VERSION,
               (struct download){url, BINARY, .mode = 0755, .member = "cri-dockerd/cri-dockerd",
                                 .sha256 = str_equal(processor, "arm64")
                                               ? CRI_DOCKERD_ARM64_SHA256
                                               : CRI_DOCKERD_AMD64_SHA256});
}

/* Containers belong to Docker, so a restart stops none. */
static struct service_state service_named(const char *name)
{
    return (struct service_state){.name = name, .health = "test -S " SOCKET};
}

/* Returns whether the host has one that gkube did not install. */
static bool keep_installed(const struct facts *facts, struct plan *plan)
{
    for (const char *const *name = LIST_OF(SERVICE, KUBESPRAYS_SERVICE); *name; name++) {
        if (!facts_service(facts, *name).exists)
            continue;
        /* It asks for Docker's cgroup driver once, and may have started before that was set. */
        struct service_state service = service_named(*name);
        service.restart = !facts_joined(facts);
        plan_service(plan, service);
        return true;
    }
    return facts_has_path(facts, UNIT) || (facts_joined(facts) && facts_has_path(facts, SOCKET));
}

static int decide_cri_dockerd(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const struct facts *facts = ctx->facts;
    if (!is_gkubes(facts) && keep_installed(facts, plan))
        return 0;

    if (!facts_has_path(facts, BINARY))
        plan_download(ctx, plan);
    const char *settings = str_format("# Written by gkube.\nPAUSE_IMAGE=%s\n", pause_image(ctx));
    plan_file(plan, (struct file_change){SETTINGS, settings, .mode = 0644, .pending = SERVICE});
    plan_file(plan, (struct file_change){UNIT, template_text("files/cri-docker.service"),
                                         .mode = 0644, .pending = SERVICE, .is_unit = true});
    plan_service(plan, service_named(SERVICE));
    return 0;
}

static int undo_cri_dockerd(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (!is_gkubes(ctx->facts))
        return 0;
    plan_script(plan, "stop cri-dockerd", "steps/runtime/stop-cri-dockerd.sh", NULL);
    plan_file(plan, (struct file_change){.path = UNIT});
    plan_file(plan, (struct file_change){.path = SETTINGS});
    return 0;
}

const struct step step_cri_dockerd = {
    .name = "cri-dockerd",
    .applies = uses_cri_dockerd,
    .decide = decide_cri_dockerd,
    .needs = STEPS(&step_docker),
    .files = LIST_OF(UNIT, SETTINGS),
    .paths = LIST_OF(BINARY, SOCKET),
    .services = LIST_OF(SERVICE ".service", KUBESPRAYS_SERVICE ".service"),
};

const struct step step_undo_cri_dockerd = {
    .name = "undo-cri-dockerd",
    .decide = undo_cri_dockerd,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(UNIT, SETTINGS),
};
