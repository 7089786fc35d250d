/* The images that a new node needs, pulled or imported while the package manager is busy. */
#include "base/defaults.h"
#include "engine/access.h"
#include "engine/bundle.h"
#include "inventory/mirrors.h"
#include "inventory/registries.h"
#include "inventory/url.h"
#include "steps/registries.h"
#include "steps/steps.h"

/* An adopted cluster may take these from a registry of its own. */
static const char *kubernetes_image(const struct scene *scene, const char *name)
{
    const char *own = scene->target->adopted ? scene->target->adopted->image_repository : NULL;
    return mirror_image(scene->cluster,
                        str_format("%s/%s", str_or(own, KUBERNETES_REGISTRY), name));
}

const char *pause_image(const struct scene *scene)
{
    const char *tag = release_for(scene->target->kubernetes_version)->pause;
    return kubernetes_image(scene, str_format("pause:%s", tag));
}

const char *kube_proxy_image(const struct scene *scene)
{
    return kubernetes_image(scene, str_format("kube-proxy:v%s", scene->target->kubernetes_version));
}

struct strlist node_images(const struct scene *scene)
{
    return list_of(LIST_OF(pause_image(scene), kube_proxy_image(scene)));
}

/* On the master, kubeadm pulls its own images straight away. */
struct strlist first_images(const struct scene *scene)
{
    const struct cluster *cluster = scene->cluster;
    struct strlist images = on_workers(scene) ? node_images(scene) : (struct strlist){0};
    strlist_add(&images, mirror_image(cluster, DNS_TEST_IMAGE));
    if (!scene->target->adopted &&
        str_equal(str_or(cluster->kubernetes.network, NETWORK_FLANNEL), NETWORK_FLANNEL)) {
        strlist_add(&images, mirror_image(cluster, FLANNEL_IMAGE));
        strlist_add(&images, mirror_image(cluster, FLANNEL_CNI_IMAGE));
    }
    if (on_gpu_hosts(scene)) {
        strlist_add(&images, plugin_image(cluster, scene->target->plugin_version));
        strlist_add(&images, mirror_image(cluster, CUDA_TEST_IMAGE));
    }
    return images;
}

void plan_pull(struct plan *plan, struct strlist all)
{
    const struct scene *scene = plan->scene;
    /* ctr takes a password only on its command line, where any user could read it. */
    struct strlist images = {0};
    STRLIST_EACH(image, all)
        if (uses_docker(scene) || !image_needs_login(scene->cluster, image))
            strlist_add(&images, image);
    if (!images.count)
        return;

    bool has_logins = json_object_size(scene->target->inputs.access->logins);
    json_t *variables =
        json_pack("{s:o, s:s, s:s?}", "images", json_from_strlist(images), "runtime",
                  scene->target->runtime, "logins", has_logins ? KUBELET_FOLDER : NULL);
    plan_script(plan, str_format("pull %s", str_count(images.count, "image")),
                "steps/pull-images.sh", variables)
        ->uses_network = true;
}

static int decide_bundled_images(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    json_t *images = bundle_images(scene);
    struct strlist names = json_keys(images), present = str_lines(str_or(scene->answer, ""));
    struct strlist essential = first_images(scene);
    STRLIST_EACH(name, essential)
        if (!json_object_get(images, image_in_full(name)) &&
            !image_needs_login(scene->cluster, name))
            strlist_add(&plan->missing, name);
    STRLIST_EACH(name, names) {
        const struct file_part *part =
            pack_part(scene->wishes->bundle, json_text(json_object_get(images, name), "member"));
        if (!part || strlist_has(present, str_format("image %s", name)))
            continue;
        const char *archive = str_format(BUNDLE_FOLDER "/%s", part->sha256);
        plan_send(plan, name, part, archive);
        plan_script(plan, str_format("import %s", name), "steps/import-image.sh",
                    json_pack("{s:s, s:s, s:s}", "runtime", scene->target->runtime, "archive",
                              archive, "image", name));
    }
    return 0;
}

static bool with_a_bundle(const struct scene *scene)
{
    return scene->wishes->bundle;
}

static int decide_images(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    if (!facts_joined(scene->facts) && !scene->wishes->bundle)
        plan_pull(plan, first_images(scene));
    return 0;
}

const struct step step_images = {
    .name = "images",
    .decide = decide_images,
    .needs = LIST_OF("containerd", "docker"),
};

const struct step step_bundled_images = {
    .name = "bundled-images",
    .applies = with_a_bundle,
    .decide = decide_bundled_images,
    .needs = LIST_OF("containerd", "docker"),
};
