/* Package repositories, tools, holds and automatic updates. */
#include <fnmatch.h>
#include <string.h>

#include "components/component.h"
#include "components/os/packages/packages.h"
#include "components/preflight/preflight.h"
#include "components/runtime/runtime.h"

static struct strlist packages_to_come(const struct step_context *ctx)
{
    struct strlist names = {0};
    const struct step *const steps[] = {&step_tools, &step_runtime_packages, &step_driver_packages};
    for (size_t i = 0; i < LENGTH(steps); i++) {
        struct plan plan = {.ctx = ctx};
        if ((steps[i]->applies && !steps[i]->applies(ctx)) ||
            steps[i]->decide(ctx, &plan, &(struct error){0}))
            continue;
        for (size_t k = 0; k < plan.count; k++)
            STRLIST_EACH(package, plan.actions[k].installs)
                strlist_add(&names, package);
    }
    return names;
}

/* Lines of "PATTERN WHY". */
static int check_packages(const struct step_context *ctx, struct error *err)
{
    struct strlist blocks = facts_found(ctx->facts, "blocked-package");
    bool has_runc = facts_package(ctx->facts, "runc");
    struct strlist names = {0}, packages = blocks.count || has_runc ? packages_to_come(ctx) : names;
    STRLIST_EACH(package, packages) {
        const char *name = str_split(package, '=').items[0];
        strlist_add(&names, name);
        STRLIST_EACH(block, blocks) {
            const char *why = strchr(block, ' ');
            /* apt installs a version that is asked for, whatever its priority. */
            bool is_overridden = strchr(package, '=') && str_contains(why, "priority");
            if (why && !is_overridden && fnmatch(str_split(block, ' ').items[0], name, 0) == 0)
                return found(err, NULL, "remove that restriction, or install the package by hand",
                             "the host needs the package %s, and blocks it with%s", name, why);
        }
    }
    if (!has_runc || !(strlist_has(names, "containerd.io") || strlist_has(names, "docker-ce")))
        return 0;
    return found(err, NULL,
                 "remove it, or install the distribution's containerd, which gkube then keeps",
                 "the package runc conflicts with containerd.io, and gkube removes no package");
}

static void add_sources(const struct step_context *ctx, struct strlist *urls)
{
    struct repositories needed = repositories_needed(ctx);
    if (needed.docker)
        require_source(urls, ctx, SOURCE_DOCKER);
    if (needed.toolkit)
        require_source(urls, ctx, SOURCE_TOOLKIT);
    if (needed.cuda)
        require_source(urls, ctx, SOURCE_CUDA);
    if (needed.epel)
        require_source(urls, ctx, SOURCE_EPEL);
}

static const struct check checks[] = {
    {"packages", check_packages, .preflight = BEFORE_JOINING},
    {"repositories", check_repositories, .preflight = BEFORE_JOINING},
    {0},
};

const struct component component_packages = {
    .name = "packages",
    .steps = {[PREPARE] = STEPS(&step_updates, &step_sources, &step_tools, &step_repositories),
              [UNINSTALL] = STEPS(&step_undo_updates, &step_release_holds),
              [DOWN] = STEPS(&step_purge)},
    .checks = checks,
    .sources = add_sources,
};
