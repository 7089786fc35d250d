/* kubeadm moves etcd to a new minor version without asking which patch release it comes from. */
#include "components/component.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/shared_file.h"

/* The Kubernetes that brings an etcd, and the oldest release that etcd's manual starts from. */
static const struct {
    const char *kubernetes, *before, *etcd, *oldest;
} etcd_upgrades[] = {
    {"1.34", "1.33", "3.6", "3.5.26"},
    {"1.37", "1.36", "3.7", "3.6.11"},
};

/* NULL unless the image's tag says. A registry's address may have dots and a colon too. */
static const char *etcd_version(const struct facts *facts)
{
    json_t *pod = read_yaml_file(facts, ETCD_MANIFEST, &(struct error){0});
    const char *image =
        json_text(json_find(json_at(pod, "spec.containers"), "name", "etcd"), "image");
    if (str_empty(image))
        return NULL;
    const char *name = str_or(strrchr(image, '/'), image);
    return version_find(strchr(str_copy_bytes(name, strcspn(name, "@")), ':'));
}

void plan_etcd_notes(struct plan *plan)
{
    const struct step_context *ctx = plan->ctx;
    const char *from = kubernetes_behind(ctx);
    if (!ctx->host->is_master || !from)
        return;
    const char *etcd = etcd_version(ctx->facts);
    for (size_t i = 0; i < LENGTH(etcd_upgrades); i++) {
        const char *kubernetes = etcd_upgrades[i].kubernetes, *oldest = etcd_upgrades[i].oldest;
        if (version_at_least(from, kubernetes) ||
            !version_at_least(ctx->target->kubernetes_version, kubernetes) ||
            version_at_least(etcd, oldest))
            continue;
        plan_note(plan,
                  "%s, and the etcd %s of Kubernetes %s needs %s or later on every control-plane "
                  "node first; upgrading to the newest release of %s on its own may bring that, "
                  "and otherwise keep the backup at hand",
                  etcd ? str_format("etcd is %s", etcd) : "etcd's version is unknown",
                  etcd_upgrades[i].etcd, kubernetes, oldest, etcd_upgrades[i].before);
    }
}
