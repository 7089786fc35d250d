/* gkube's own entries for apt. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/os/packages/packages.h"
#include "components/runtime/runtime.h"

#define DOCKER_KEY "/etc/apt/keyrings/gkube-docker.asc"
#define DOCKER_LIST "/etc/apt/sources.list.d/gkube-docker.list"
#define CUDA_KEY "/usr/share/keyrings/cuda-archive-keyring.gpg"
#define CUDA_KEYRING STATE_DIR "/" CUDA_KEYRING_PACKAGE
#define HEADING "# Written by gkube.\n"

struct repository {
    const char *title, *url, *suite, *components;
    const char *key_url, *key_path, *list_path;
    bool is_needed;
};

/* NVIDIA's own lists leave the architecture to apt. */
static bool host_has(const struct step_context *ctx, const char *url, const char *suite)
{
    const char *generic = str_format("%.*s/$(ARCH)", (int)(strrchr(url, '/') - url), url);
    struct sources sources = usable_sources(ctx);
    EACH_SOURCE(entry, sources)
        if ((source_is_under(entry, url) || source_is_under(entry, generic)) &&
            (str_equal(entry->suite, suite) || str_ends(suite, "/")))
            return true;
    return false;
}

/* A second entry for one repository, with another key file, would break apt altogether. */
static void plan_repository(struct plan *plan, struct repository repository)
{
    const struct facts *facts = plan->ctx->facts;
    if (host_has(plan->ctx, repository.url, repository.suite)) {
        plan_file(plan, (struct file_change){.path = repository.list_path});
        return;
    }
    if (!repository.is_needed && !facts_has_path(facts, repository.list_path))
        return;
    if (repository.key_url && !facts_has_path(facts, repository.key_path))
        plan_fetch(plan, str_format("%s signing key", repository.title),
                   (struct download){repository.key_url, repository.key_path, .mode = 0644});
    const char *text = str_format(HEADING "deb [signed-by=%s] %s %s%s\n", repository.key_path,
                                  repository.url, repository.suite, repository.components);
    plan_file(plan, (struct file_change){repository.list_path, text, .mode = 0644});
}

static void plan_docker(const struct step_context *ctx, struct plan *plan, bool is_needed)
{
    const struct distribution *distribution = ctx->platform.distribution;
    const char *name = distribution->docker_name;
    plan_repository(
        plan, (struct repository){
                  "Docker's", str_format("%s/%s", mirror_url(ctx->cluster, SOURCE_DOCKER), name),
                  distribution->release, " stable",
                  str_format("%s/%s/gpg", mirror_trusted_url(ctx->cluster, SOURCE_DOCKER), name),
                  DOCKER_KEY, DOCKER_LIST, is_needed});
    plan_file(plan, (struct file_change){DOCKER_PIN,
                                         uses_dockershim(ctx) && !facts_adopted(ctx->facts)
                                             ? template_text("files/dockershim.pref")
                                             : NULL,
                                         .mode = 0644});
}

static void plan_toolkit(const struct step_context *ctx, struct plan *plan, bool is_needed)
{
    plan_repository(plan,
                    (struct repository){
                        "the NVIDIA toolkit's",
                        str_format("%s/stable/deb/%s", mirror_url(ctx->cluster, SOURCE_TOOLKIT),
                                   ctx->platform.processor->name),
                        "/", "",
                        str_format("%s/gpgkey", mirror_trusted_url(ctx->cluster, SOURCE_TOOLKIT)),
                        TOOLKIT_KEY, TOOLKIT_LIST, is_needed});
}

/* A host that had the repository before keeps its own priorities. */
static void plan_cuda_pin(const struct step_context *ctx, struct plan *plan,
                          struct repositories needed)
{
    const char *url = cuda_directory(ctx, mirror_url(ctx->cluster, SOURCE_CUDA));
    if (needed.cuda_only_for_nvlsm && !host_has(ctx, url, "/"))
        plan_file(plan,
                  (struct file_change){CUDA_PIN, template_text("files/cuda.pref"), .mode = 0644});
    else if (needed.cuda && !needed.cuda_only_for_nvlsm)
        plan_file(plan, (struct file_change){.path = CUDA_PIN});
}

/* The package holds the repository's key and upstream's entry; only TLS can vouch for it. */
static void plan_cuda(const struct step_context *ctx, struct plan *plan, bool is_needed)
{
    const char *url = cuda_directory(ctx, mirror_url(ctx->cluster, SOURCE_CUDA));
    bool is_mirrored = !str_starts(url, upstream_url(SOURCE_CUDA));
    if (is_needed && !host_has(ctx, url, "/") && !facts_has_path(ctx->facts, CUDA_KEY)) {
        const char *trusted = cuda_directory(ctx, mirror_trusted_url(ctx->cluster, SOURCE_CUDA));
        plan_fetch(plan, "NVIDIA's driver repository package",
                   (struct download){str_format("%s/" CUDA_KEYRING_PACKAGE, trusted), CUDA_KEYRING,
                                     .mode = 0644});
        plan_script(plan, "add NVIDIA's driver repository", "steps/os/add-keyring.sh",
                    json_pack("{s:s, s:b}", "package", CUDA_KEYRING, "mirrored", is_mirrored))
            ->uses_network = true;
        is_needed = is_mirrored;
    }
    plan_repository(plan, (struct repository){.url = url,
                                              .suite = "/",
                                              .components = "",
                                              .key_path = CUDA_KEY,
                                              .list_path = CUDA_LIST,
                                              .is_needed = is_needed});
}

static bool is_debians(const struct step_context *ctx, const struct source_entry *entry)
{
    const char *release = ctx->platform.distribution->release;
    struct strlist suites =
        str_words(str_format("%s %s-updates %s-security stable stable-updates stable-security",
                             release, release, release));
    return strlist_has(suites, entry->suite) && strlist_has(entry->components, "main") &&
           str_contains(entry->url, "debian") && !str_contains(entry->key, "-----BEGIN");
}

static bool has_component(struct sources sources, const struct source_entry *like, const char *name)
{
    EACH_SOURCE(entry, sources)
        if (source_is_under(entry, like->url) && str_equal(entry->suite, like->suite) &&
            strlist_has(entry->components, name))
            return true;
    return false;
}

/* Each of Debian's entries again, with its own options, for the components that it lacks. */
static void plan_non_free(const struct step_context *ctx, struct plan *plan)
{
    struct sources sources = usable_sources(ctx);
    struct strbuf lines = {0};
    int mode = 0644;
    EACH_SOURCE(entry, sources) {
        struct strlist missing = {0};
        for (const char *const *name = LIST_OF("contrib", "non-free", "non-free-firmware"); *name;
             name++)
            if (is_debians(ctx, entry) && !has_component(sources, entry, *name))
                strlist_add(&missing, *name);
        if (!missing.count)
            continue;
        strbuf_addf(&lines, "deb %s%s %s %s\n",
                    *entry->options ? str_format("[%s] ", entry->options) : "", entry->url,
                    entry->suite, strlist_join(missing, " "));
        /* The URL may hold a login. */
        mode &= entry->file->mode | 0600;
    }
    const char *text = lines.data ? str_format(HEADING "%s", lines.data) : NULL;
    plan_file(plan, (struct file_change){NON_FREE_LIST, text, .mode = mode});
}

void plan_apt_repositories(const struct step_context *ctx, struct plan *plan)
{
    struct repositories needed = repositories_needed(ctx);
    plan_docker(ctx, plan, needed.docker);
    plan_toolkit(ctx, plan, needed.toolkit);
    plan_cuda_pin(ctx, plan, needed);
    plan_cuda(ctx, plan, needed.cuda);
    if (needed.non_free || facts_has_path(ctx->facts, NON_FREE_LIST))
        plan_non_free(ctx, plan);
}
