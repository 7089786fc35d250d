/* Which of a host's repositories are usable. Those that would make apt fail are commented out. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/os/packages/packages.h"

static bool is_gkubes(const struct source_entry *entry)
{
    return str_contains(entry->file->path, "/gkube-");
}

static bool is_toolkits(const struct source_entry *entry)
{
    return source_is_under(entry, TOOLKIT_SERVER);
}

static bool is_cudas(const struct source_entry *entry)
{
    return str_contains(entry->url, "/compute/cuda/repos/");
}

static bool is_dockers(const struct source_entry *entry)
{
    return source_is_under(entry, upstream_url(SOURCE_DOCKER));
}

/* The facts know only the usual directories. */
static bool has_own_key(const struct step_context *ctx, const struct source_entry *entry)
{
    for (const char *const *directory =
             LIST_OF("/etc/apt/keyrings/", "/usr/share/keyrings/", "/etc/apt/trusted.gpg.d/");
         *directory; directory++)
        if (str_starts(entry->key, *directory) && !strchr(entry->key, ','))
            return facts_has_path(ctx->facts, entry->key);
    return entry->key != NULL;
}

static const char *place_of(const struct source_entry *entry)
{
    const char *url = entry->url;
    return str_format("%s%s %s", url, str_ends(url, "/") ? "" : "/", entry->suite);
}

/* Of entries for one place that disagree on the key, the first with a key of its own stays. */
static bool loses_conflict(const struct step_context *ctx, struct sources sources,
                           const struct source_entry *entry)
{
    const struct source_entry *winner = NULL;
    EACH_SOURCE(other, sources)
        if (other->is_enabled && !is_gkubes(other) && str_equal(other->suite, entry->suite) &&
            str_equal(place_of(other), place_of(entry)) &&
            (!winner || (!has_own_key(ctx, winner) && has_own_key(ctx, other))))
            winner = other;
    return winner && !str_equal(winner->key, entry->key);
}

/* Why the entry must go, or NULL. One that only gets in gkube's way stays until it does. */
static const char *fault_of(const struct step_context *ctx, struct sources sources,
                            const struct source_entry *entry)
{
    const char *path = entry->file->path;
    if (!entry->is_enabled || is_gkubes(entry) || entry->id)
        return NULL;
    if (entry->is_malformed)
        return str_contains(path, "nvidia") || str_contains(path, "cuda") ||
                       str_contains(path, "docker")
                   ? "a malformed line, such as a saved error page"
                   : NULL;
    if (!is_toolkits(entry) && !is_cudas(entry) && !is_dockers(entry))
        return NULL;
    if (loses_conflict(ctx, sources, entry))
        return "a second entry for a repository, with another key";

    struct repositories needed = repositories_needed(ctx);
    if (!(is_toolkits(entry) ? needed.toolkit : is_cudas(entry) ? needed.cuda : needed.docker))
        return NULL;
    if (is_toolkits(entry) && !str_contains(entry->url, "/deb/"))
        return "a repository that NVIDIA has retired";
    return has_own_key(ctx, entry) ? NULL : "an entry whose key is missing or not named";
}

struct sources usable_sources(const struct step_context *ctx)
{
    struct sources all = sources_read(ctx->facts), usable = {0};
    EACH_SOURCE(entry, all)
        if (entry->is_enabled && !entry->is_malformed && !entry->is_source_code &&
            !is_gkubes(entry) && !fault_of(ctx, all, entry))
            APPEND(usable.entries, usable.count) = *entry;
    return usable;
}

static void fix_file(struct plan *plan, struct sources sources, const struct host_file *file)
{
    const char *text = file->text, *fault = NULL;
    EACH_SOURCE(entry, sources) {
        const char *own = entry->file == file ? fault_of(plan->ctx, sources, entry) : NULL;
        if (own)
            text = source_disable(text, entry);
        fault = str_or(fault, own);
    }
    if (!fault)
        return;
    plan_file(plan, (struct file_change){.path = file->path, .text = text});
    plan_note(plan, "%s has %s, so gkube comments that out", file->path, fault);
}

static int decide_sources(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    struct sources sources = sources_read(ctx->facts);
    for (size_t i = 0; i < sources.count; i++)
        if (!i || sources.entries[i].file != sources.entries[i - 1].file)
            fix_file(plan, sources, sources.entries[i].file);
    return 0;
}

static bool installs_with_apt(const struct step_context *ctx)
{
    return !platform_uses_rpm(ctx->platform) && !platform_is_retired(ctx->platform);
}

const struct step step_sources = {
    .name = "sources",
    .applies = installs_with_apt,
    .if_adopted = on_gpu_hosts,
    .decide = decide_sources,
    .needs = STEPS(&step_nouveau),
    .files = LIST_OF(PACKAGE_FILES),
    .paths = LIST_OF(PACKAGE_PATHS),
    .packages = LIST_OF(NVIDIA_PACKAGES),
};
