/* gkube's own entries for dnf. */
#include <fnmatch.h>

#include "components/component.h"
#include "components/os/packages/packages.h"

#define CHECK_PACKAGES "gpgcheck=1\n"
/* The toolkit's repository signs its index, and not its packages. */
#define CHECK_INDEX "gpgcheck=0\nrepo_gpgcheck=1\n"
#define OWN_EPEL "gkube-epel"

struct repository {
    const char *name, *title;
    enum source source;
    const char *directory, *key; /* below the source */
    const char *settings;
    bool is_needed, host_has_it;
};

static void plan_repository(struct plan *plan, struct repository repository)
{
    const struct step_context *ctx = plan->ctx;
    const char *path = str_format(DNF_REPOSITORY("%s"), repository.name);
    const char *key_path = str_format(DNF_KEY("%s"), repository.name);
    if (!(repository.is_needed && !repository.host_has_it) && !facts_has_path(ctx->facts, path))
        return;

    const char *key_url =
        str_format("%s/%s", mirror_trusted_url(ctx->cluster, repository.source), repository.key);
    if (!facts_has_path(ctx->facts, key_path))
        plan_fetch(plan, str_format("the signing key of %s", repository.title),
                   (struct download){key_url, key_path, .mode = 0644});
    const char *text =
        str_format("# Written by gkube.\n[gkube-%s]\nname=%s\nbaseurl=%s/%s\ngpgkey=file://%s\n%s",
                   repository.name, repository.title, mirror_url(ctx->cluster, repository.source),
                   repository.directory, key_path, repository.settings);
    plan_file(plan, (struct file_change){path, text, .mode = 0644});
}

static bool host_has(const struct step_context *ctx, enum source source, const char *directory)
{
    const char *url = str_format("%s%s", mirror_url(ctx->cluster, source), directory);
    struct sources sources = usable_sources(ctx);
    EACH_SOURCE(entry, sources)
        if (source_is_under(entry, url))
            return true;
    return false;
}

/* Enabled or not. */
static const char *id_like(const struct step_context *ctx, const char *pattern)
{
    struct sources sources = sources_read(ctx->facts);
    EACH_SOURCE(entry, sources)
        if (entry->id && fnmatch(pattern, entry->id, FNM_CASEFOLD) == 0 &&
            !str_contains(entry->id, "debug") && !str_contains(entry->id, "source") &&
            !str_contains(entry->id, "-eus-"))
            return entry->id;
    return NULL;
}

static bool uses_own_epel(const struct step_context *ctx)
{
    return !id_like(ctx, "epel") ||
           !str_equal(mirror_url(ctx->cluster, SOURCE_EPEL), upstream_url(SOURCE_EPEL));
}

struct strlist build_repositories(const struct step_context *ctx)
{
    struct strlist ids = {0};
    if (ctx->platform.distribution->family != FAMILY_EL)
        return ids;
    if (repositories_needed(ctx).epel)
        strlist_add(&ids, uses_own_epel(ctx) ? OWN_EPEL : id_like(ctx, "epel"));
    for (const char *const *pattern = LIST_OF("crb", "powertools", "codeready-builder-for-rhel-*");
         *pattern; pattern++)
        if (id_like(ctx, *pattern))
            strlist_add(&ids, id_like(ctx, *pattern));
    return ids;
}

static void plan_nvidias(const struct step_context *ctx, struct plan *plan,
                         struct repositories needed)
{
    const char *directory = cuda_directory(ctx, "") + 1;
    const char *key = ctx->platform.distribution->cuda_key;
    plan_repository(plan, (struct repository){"nvidia-toolkit", "NVIDIA Container Toolkit",
                                              SOURCE_TOOLKIT, "stable/rpm/$basearch", "gpgkey",
                                              CHECK_INDEX, needed.toolkit,
                                              host_has(ctx, SOURCE_TOOLKIT, "/stable/rpm")});
    plan_repository(plan, (struct repository){
                              "cuda", "NVIDIA drivers", SOURCE_CUDA, directory,
                              str_format("%s/%s.pub", directory, key), CHECK_PACKAGES, needed.cuda,
                              host_has(ctx, SOURCE_CUDA,
                                       str_format("/%s", ctx->platform.distribution->cuda_name))});
}

void plan_dnf_repositories(const struct step_context *ctx, struct plan *plan)
{
    const struct distribution *distribution = ctx->platform.distribution;
    struct repositories needed = repositories_needed(ctx);
    const char *docker = distribution->docker_name, *release = distribution->release;
    if (docker)
        plan_repository(plan,
                        (struct repository){"docker", "Docker", SOURCE_DOCKER,
                                            str_format("%s/%s/$basearch/stable", docker, release),
                                            str_format("%s/gpg", docker), CHECK_PACKAGES,
                                            needed.docker, host_has(ctx, SOURCE_DOCKER, "")});
    plan_nvidias(ctx, plan, needed);
    /* From 10 on, the plain directory follows CentOS Stream, which is ahead of the others. */
    bool trails = platform_is_el(ctx->platform, "10") && !str_equal(ctx->facts->os, "centos");
    /* Only the driver's installation uses it, so that it changes no other package. */
    plan_repository(plan, (struct repository){
                              "epel", "EPEL", SOURCE_EPEL,
                              str_format("%s%s/Everything/$basearch", release, trails ? "z" : ""),
                              str_format("RPM-GPG-KEY-EPEL-%s", release),
                              CHECK_PACKAGES "enabled=0\n", needed.epel, !uses_own_epel(ctx)});
}
