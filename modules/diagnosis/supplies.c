/* Whether a host can get what it lacks: packages, programs, images, and a driver that will load. */
#include "base/defaults.h"
#include "diagnosis/checks.h"
#include "engine/access.h"
#include "format/template.h"
#include "inventory/mirrors.h"
#include "inventory/registries.h"
#include "steps/driver_choice.h"
#include "steps/driver_present.h"
#include "steps/packages.h"

static struct strlist repository_urls(const struct scene *scene)
{
    struct repositories needed = repositories_needed(scene);
    const struct {
        enum source source;
        bool is_needed;
    } sources[] = {
        {SOURCE_KUBERNETES, !facts_program(scene->facts, "kubelet")},
        {SOURCE_CNI_PLUGINS, !facts_has_path(scene->facts, CNI_FOLDER "/bridge")},
        {SOURCE_DOCKER, needed.docker},
        {SOURCE_TOOLKIT, needed.toolkit},
        {SOURCE_CUDA, needed.cuda},
        {SOURCE_EPEL, needed.epel},
    };
    struct strlist urls = {0};
    for (size_t i = 0; i < LENGTH(sources); i++)
        if (sources[i].is_needed)
            strlist_add(&urls, str_format("%s/", mirror_url(scene->cluster, sources[i].source)));
    return urls;
}

static struct strlist registry_urls(const struct scene *scene)
{
    struct strlist images = first_images(scene), urls = {0};
    STRLIST_EACH(image, images) {
        const char *name = str_split(image, '/').items[0];
        const struct registry *registry = registry_named(scene->cluster, name);
        const char *url =
            registry && registry->mirror.text
                ? str_format("%s/v2/", registry->mirror.text)
                : str_format("%s://%s/v2/", registry && registry->plain_http ? "http" : "https",
                             str_equal(name, DOCKER_HUB) ? DOCKER_HUB_SERVER : name);
        strlist_add_once(&urls, url);
    }
    return urls;
}

/* Repositories drop these once there is a newer kernel, or for prebuilt modules a newer driver. */
static json_t *kernel_packages_needed(const struct scene *scene)
{
    struct driver_choice choice;
    if (skips_check(scene, "headers") || !lacks_driver(scene) ||
        driver_choose(scene, &choice, &(struct error){0}))
        return json_object();
    bool is_rpm = platform_uses_rpm(scene->platform);
    if (choice.is_prebuilt)
        return json_pack("{s:o*}", "prebuilt",
                         is_rpm ? NULL : json_from_strlist(ubuntus_packages(scene, &choice)));
    if (is_rpm)
        return json_pack("{s:o}", "header_rpms",
                         json_from_strlist(dnf_specifications(header_packages(scene))));
    return json_pack("{s:s*}", "headers",
                     scene->facts->has_headers ? NULL : header_packages(scene).items[0]);
}

const char *supplies_inquiry(const struct scene *scene)
{
    if (scene->wishes->bundle)
        return template_script("host/list-images.sh",
                               json_pack("{s:s}", "runtime", scene->target->runtime));
    if (facts_joined(scene->facts))
        return NULL;
    struct strlist none = {0};
    json_t *variables = kernel_packages_needed(scene);
    json_set(variables, "repositories",
             json_from_strlist(skips_check(scene, "repositories") ? none : repository_urls(scene)));
    json_set(variables, "registries",
             json_from_strlist(skips_check(scene, "registries") ? none : registry_urls(scene)));
    return template_script("host/supplies.sh", variables);
}

/* The answer has lines of "KIND WHAT: WHY". */
static int refuse_silent(const struct scene *scene, const char *kind, struct error *err)
{
    struct strlist lines = str_lines(str_or(scene->answer, "")), servers = {0}, evidence = {0};
    STRLIST_EACH(line, lines) {
        if (!str_starts(line, str_format("%s ", kind)))
            continue;
        strlist_add(&evidence, line + strlen(kind) + 1);
        const char *server = place_host(str_words(line).items[1]);
        strlist_add_once(&servers, server);
    }
    if (!servers.count)
        return 0;
    struct site_proxy proxy = proxy_for(scene);
    return found(err, strlist_join(evidence, "\n"),
                 proxy.url ? "correct that proxy, or set `proxy` (to a URL or `none`) or `mirrors` "
                             "in the inventory"
                           : "open the way there, or set `proxy` or `mirrors` in the inventory",
                 "the host gets no answer from %s%s", strlist_join(servers, ", "),
                 proxy.url ? str_format(" through the proxy in %s", proxy.source) : "");
}

int check_repositories(const struct scene *scene, struct error *err)
{
    return refuse_silent(scene, "repository", err);
}

/* A runtime that was there before gkube may have a proxy or mirrors of its own: only a warning. */
int check_registries(const struct scene *scene, struct error *err)
{
    if (!refuse_silent(scene, "registry", err))
        return 0;
    if (!lacks_runtime(scene) && !facts_has_path(scene->facts, HOST_RECORD))
        err->code = ERROR_BUSY;
    return -1;
}

int check_headers(const struct scene *scene, struct error *err)
{
    struct strlist lines = str_lines(str_or(scene->answer, "")), evidence = {0};
    STRLIST_EACH(line, lines)
        if (str_starts(line, "no-modules "))
            strlist_add(&evidence, line + strlen("no-modules "));
    if (evidence.count)
        return found(err, strlist_join(evidence, "\n"),
                     "run `apt-get update`, `apt-get upgrade --with-new-pkgs` and `reboot` there",
                     "Ubuntu's signed modules for kernel %s do not go with the driver on offer",
                     scene->facts->kernel);
    if (!strlist_has(lines, "no-headers"))
        return 0;
    return found(err, NULL,
                 platform_uses_rpm(scene->platform)
                     ? "upgrade the kernel and reboot, or add the vault of this minor release to "
                       "the host's repositories"
                     : "upgrade the kernel and reboot, or install its headers by hand",
                 "the driver must be built, and no repository has headers for kernel %s",
                 scene->facts->kernel);
}

static bool is_refused(const struct scene *scene, bool secure_boot, struct error *err)
{
    struct facts facts = *scene->facts;
    struct scene assumed = *scene;
    facts.secure_boot = secure_boot;
    assumed.facts = &facts;
    return lacks_driver(scene) && driver_choose(&assumed, &(struct driver_choice){0}, err);
}

/* What would be refused without Secure Boot as well. */
int check_driver_choice(const struct scene *scene, struct error *err)
{
    return is_refused(scene, scene->facts->secure_boot, err) && is_refused(scene, false, err) ? -1
                                                                                              : 0;
}

int check_secure_boot(const struct scene *scene, struct error *err)
{
    return scene->facts->secure_boot && !is_refused(scene, false, err) &&
                   is_refused(scene, true, err)
               ? -1
               : 0;
}
