/* The names of the running kernel's packages. */
#include "components/component.h"
#include "components/os/packages/packages.h"

struct strlist kernel_flavours(const struct facts *facts)
{
    struct strlist flavours = {0};
    for (size_t i = 0; i < facts->package_count; i++) {
        const char *name = facts->packages[i].name;
        if (!str_starts(name, "linux-image-"))
            continue;
        const char *flavour = name + strlen("linux-image-");
        if (!version_find(str_split(flavour, '-').items[0]) && !str_contains(name, "unsigned") &&
            !str_contains(name, "extra") && !str_ends(name, "-dbg"))
            strlist_add(&flavours, flavour);
    }
    return flavours;
}

/* linux-image-virtual is the generic kernel without its extra modules. */
const char *modules_flavour(const char *flavour)
{
    return str_starts(flavour, "virtual") ? str_format("generic%s", flavour + strlen("virtual"))
                                          : flavour;
}

static bool is_metapackage_of(const char *name, const char *flavour)
{
    for (const char *const *part =
             LIST_OF("", "image-", "headers-", "image-extra-", "modules-extra-");
         *part; part++)
        if (str_equal(name, str_format("linux-%s%s", *part, flavour)))
            return true;
    return false;
}

struct strlist kernel_metapackages(const struct facts *facts)
{
    struct strlist names = {0}, flavours = kernel_flavours(facts);
    for (size_t i = 0; i < facts->package_count; i++)
        STRLIST_EACH(flavour, flavours)
            if (is_metapackage_of(facts->packages[i].name, flavour) ||
                is_metapackage_of(facts->packages[i].name, modules_flavour(flavour)))
                strlist_add_once(&names, facts->packages[i].name);
    return names;
}

/* Only these flavours are known to have a metapackage for them. */
struct strlist extra_module_packages(const struct facts *facts, bool for_later_kernels)
{
    struct strlist packages = list_of(LIST_OF(str_format("linux-modules-extra-%s", facts->kernel))),
                   flavours = for_later_kernels ? kernel_flavours(facts) : (struct strlist){0};
    STRLIST_EACH(flavour, flavours)
        if (str_starts(flavour, "virtual"))
            strlist_add(&packages, str_format("linux-image-extra-%s", flavour));
        else if (strlist_has(str_words("aws azure gcp"), flavour))
            strlist_add(&packages, str_format("linux-modules-extra-%s", flavour));
    return packages;
}

/* uname has VERSION-RELEASE.MACHINE, and after a plus the variant, such as 64k. */
const char *kernel_rpm(const struct step_context *ctx, const char *part)
{
    const struct facts *facts = ctx->facts;
    struct strlist halves = str_split(facts->kernel, '+');
    const char *name = halves.count > 1 ? str_format("kernel-%s", halves.items[1]) : "kernel";
    const char *release = halves.items[0], *machine = str_format(".%s", facts->machine);
    if (str_ends(release, machine))
        release = str_copy_bytes(release, strlen(release) - strlen(machine));

    struct strlist numbers = str_split(release, '.');
    if (ctx->platform.distribution->family == FAMILY_AMAZON && !version_in(release, "6.1") &&
        numbers.count > 1)
        name = str_format("kernel%s.%s", numbers.items[0], numbers.items[1]);
    return str_format("%s-%s=%s", name, part, release);
}

static struct strlist header_rpms(const struct step_context *ctx)
{
    struct strlist packages = {0};
    if (!ctx->facts->has_headers)
        strlist_add(&packages, kernel_rpm(ctx, "devel"));
    /* dkms needs it, and the newest would bring a newer kernel along. */
    if ((platform_is_el(ctx->platform, "9") || platform_is_el(ctx->platform, "10")) &&
        !facts_package_like(ctx->facts, "kernel*-devel-matched"))
        strlist_add(&packages, kernel_rpm(ctx, "devel-matched"));
    /* It holds the DRM modules, which NVIDIA's need. */
    if (ctx->platform.distribution->family == FAMILY_AMAZON)
        strlist_add(&packages, kernel_rpm(ctx, "modules-extra"));
    return packages;
}

/* For the running kernel, and for each kernel that an upgrade will bring. */
struct strlist header_packages(const struct step_context *ctx)
{
    if (platform_uses_rpm(ctx->platform))
        return header_rpms(ctx);
    struct strlist packages = {0}, flavours = kernel_flavours(ctx->facts);
    if (!ctx->facts->has_headers)
        strlist_add(&packages, str_format("linux-headers-%s", ctx->facts->kernel));
    STRLIST_EACH(flavour, flavours)
        strlist_add(&packages, str_format("linux-headers-%s", flavour));
    /* 22.04's later kernels have flags that its default gcc rejects. */
    if (ctx->platform.distribution->family == FAMILY_UBUNTU)
        strlist_add_once(&packages, ctx->facts->kernel_compiler);
    return packages;
}
