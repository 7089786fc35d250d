/* The images that a new node needs, pulled or imported while the package manager is busy. */
#include "base/defaults.h"
#include "cluster/bundle.h"
#include "components/component.h"
#include "components/runtime/registries.h"
#include "components/runtime/runtime.h"
#include "inventory/registries.h"
#include "inventory/url.h"

/* An adopted cluster may take these from a registry of its own. */
static const char *kubernetes_image(const struct step_context *ctx, const char *name)
{
    const char *own = ctx->target->adopted ? ctx->target->adopted->image_repository : NULL;
    return mirror_image(ctx->cluster, str_format("%s/%s", str_or(own, KUBERNETES_REGISTRY), name));
}

const char *pause_image(const struct step_context *ctx)
{
    const char *tag = release_for(ctx->target->kubernetes_version)->pause;
    return kubernetes_image(ctx, str_format("pause:%s", tag));
}

const char *kube_proxy_image(const struct step_context *ctx)
{
    return kubernetes_image(ctx, str_format("kube-proxy:v%s", ctx->target->kubernetes_version));
}

struct strlist node_images(const struct step_context *ctx)
{
    return list_of(LIST_OF(pause_image(ctx), kube_proxy_image(ctx)));
}

void plan_pull(struct plan *plan, struct strlist all)
{
    const struct step_context *ctx = plan->ctx;
    /* ctr takes a password only on its command line, where any user could read it. */
    struct strlist images = {0};
    STRLIST_EACH(image, all)
        if (uses_docker(ctx) || !image_needs_login(ctx->cluster, image))
            strlist_add(&images, image);
    if (!images.count)
        return;

    bool has_logins = json_object_size(ctx->target->inputs.access->logins);
    json_t *variables =
        json_pack("{s:o, s:s, s:s?}", "images", json_from_strlist(images), "runtime",
                  ctx->target->runtime, "logins", has_logins ? KUBELET_DIR : NULL);
    plan_script(plan, str_format("pull %s", str_count(images.count, "image")),
                "steps/runtime/pull-images.sh", variables)
        ->uses_network = true;
}

static int decide_bundled_images(const struct step_context *ctx, struct plan *plan,
                                 struct error *err)
{
    (void)err;
    json_t *images = bundle_images(ctx);
    struct strlist names = json_keys(images), present = str_lines(ctx->probe_output);
    struct strlist essential = host_requirements(ctx).images;
    STRLIST_EACH(name, essential)
        if (!json_object_get(images, image_in_full(name)) && !image_needs_login(ctx->cluster, name))
            strlist_add(&plan->missing, name);
    STRLIST_EACH(name, names) {
        const struct file_part *part =
            pack_part(ctx->options->bundle, json_text(json_object_get(images, name), "member"));
        if (!part || strlist_has(present, str_format("image %s", name)))
            continue;
        const char *archive = str_format(BUNDLE_DIR "/%s", part->sha256);
        plan_send(plan, name, part, archive);
        plan_script(plan, str_format("import %s", name), "steps/runtime/import-image.sh",
                    json_pack("{s:s, s:s, s:s}", "runtime", ctx->target->runtime, "archive",
                              archive, "image", name));
    }
    return 0;
}

static bool with_a_bundle(const struct step_context *ctx)
{
    return ctx->options->bundle;
}

static int decide_images(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (!facts_joined(ctx->facts) && !ctx->options->bundle)
        plan_pull(plan, host_requirements(ctx).images);
    return 0;
}

const struct step step_images = {
    .name = "images",
    .decide = decide_images,
    .needs = STEPS(&step_containerd, &step_docker),
};

const struct step step_bundled_images = {
    .name = "bundled-images",
    .applies = with_a_bundle,
    .if_adopted = on_any_host,
    .decide = decide_bundled_images,
    .needs = STEPS(&step_containerd, &step_docker),
};
