#include "components/gpu/driver/choice.h"

#include "base/defaults.h"

enum {
    ANY_BRANCH = 10000,
    FIRST_OPEN_BRANCH = 515,
    OPEN_BY_DEFAULT = 560,
    LAST_PROPRIETARY_BRANCH = 619,
};

enum module {
    PROPRIETARY = 1,
    OPEN = 2
};

/* Ranges of PCI device ids, each up to the next row. */
static const struct generation {
    long first_id;
    const char *name;
    int oldest_branch, newest_branch;
    unsigned modules;
} generations[] = {
    {0x0000, "Kepler or older", 0, 470, PROPRIETARY},
    {FIRST_MAXWELL_ID, "Maxwell, Pascal or Volta", 0, 580, PROPRIETARY},
    {0x1e00, "Turing or Ampere", 450, ANY_BRANCH, PROPRIETARY | OPEN},
    {0x2300, "Hopper", 525, ANY_BRANCH, PROPRIETARY | OPEN},
    {0x2340, "Grace Hopper", 535, ANY_BRANCH, OPEN},
    {0x2380, "Ampere", 470, ANY_BRANCH, PROPRIETARY | OPEN},
    {0x2680, "Ada", 525, ANY_BRANCH, PROPRIETARY | OPEN},
    {0x2900, "Blackwell or newer", 570, ANY_BRANCH, OPEN},
};

/* For each limit, the generation among the host's GPUs that sets it. */
struct limits {
    const struct generation *floor, *ceiling;
    const struct generation *needs_open, *needs_proprietary; /* may be NULL */
};

static const struct generation *generation_of(long device_id)
{
    const struct generation *row = &generations[LENGTH(generations) - 1];
    while (row > generations && device_id < row->first_id)
        row--;
    return row;
}

static struct limits limits_of(const struct facts *facts)
{
    const struct generation *first = generation_of(facts->pci_gpus[0].device_id);
    struct limits limits = {.floor = first, .ceiling = first};
    for (size_t i = 0; i < facts->pci_gpu_count; i++) {
        const struct generation *row = generation_of(facts->pci_gpus[i].device_id);
        if (row->oldest_branch > limits.floor->oldest_branch)
            limits.floor = row;
        if (row->newest_branch < limits.ceiling->newest_branch)
            limits.ceiling = row;
        if (row->modules == OPEN)
            limits.needs_open = row;
        if (row->modules == PROPRIETARY)
            limits.needs_proprietary = row;
    }
    return limits;
}

#define refuse(err, hint, ...) \
    (error_set(err, ERROR_UNSUPPORTED, __VA_ARGS__), fail_hint(err, "%s", hint))

static bool needs_signed_modules(const struct step_context *ctx)
{
    return ctx->facts->secure_boot && !ctx->facts->dkms_key_enrolled;
}

/* Debian's are built on the host, like NVIDIA's. */
static bool has_signed_modules(const struct distribution *distribution)
{
    return distribution->own_driver_branch && distribution->family != FAMILY_DEBIAN;
}

/* That release gave pci_resize_resource() a fourth argument, which driver 550.163.01 lacks. */
bool kernel_outgrew_debians_driver(const struct step_context *ctx)
{
    return ctx->platform.distribution->family == FAMILY_DEBIAN &&
           version_at_least(ctx->facts->kernel, "6.12.97");
}

static const char *usual_source(const struct step_context *ctx, struct limits limits)
{
    const struct distribution *distribution = ctx->platform.distribution;
    int newest = limits.ceiling->newest_branch;
    if (needs_signed_modules(ctx) && has_signed_modules(distribution))
        return DRIVER_FROM_DISTRIBUTION;
    if (!distribution->oldest_driver_branch)
        return DRIVER_FROM_RUNFILE;
    if (newest < distribution->oldest_driver_branch && distribution->own_driver_branch &&
        distribution->own_driver_branch <= newest && !ctx->host->driver.version)
        return kernel_outgrew_debians_driver(ctx) ? DRIVER_FROM_RUNFILE : DRIVER_FROM_DISTRIBUTION;
    return DRIVER_FROM_NVIDIA;
}

static int usual_branch(const struct step_context *ctx, const char *source, struct limits limits)
{
    const struct distribution *distribution = ctx->platform.distribution;
    if (str_equal(source, DRIVER_FROM_DISTRIBUTION))
        return distribution->own_driver_branch;
    long branch = DEFAULT_DRIVER_BRANCH;
    str_to_long(ctx->target->driver_branch, &branch);
    branch = MIN(branch, limits.ceiling->newest_branch);
    return str_equal(source, DRIVER_FROM_NVIDIA)
               ? MAX((int)branch, distribution->oldest_driver_branch)
               : (int)branch;
}

static const char *known_runfile(int branch)
{
    const char *const *known = LIST_OF(RUNFILE_VERSIONS);
    while (*known && strtol(*known, NULL, 10) != branch)
        known++;
    return *known;
}

static const char *runfile_hint(int branch)
{
    return str_format("set `driver: {source: runfile, version: %s}` on this host, or install a "
                      "driver by hand, and gkube keeps it",
                      str_or(known_runfile(branch), "VERSION"));
}

static int check_nvidias_packages(const struct step_context *ctx,
                                  const struct driver_choice *choice, struct error *err)
{
    int oldest = ctx->platform.distribution->oldest_driver_branch;
    const char *name = platform_name(ctx->platform);
    if (!oldest)
        return refuse(err, runfile_hint(choice->branch), "NVIDIA has no driver packages for %s",
                      name);
    if (choice->branch < oldest)
        return refuse(err, runfile_hint(choice->branch),
                      "NVIDIA's repository for %s has driver branches from %d, and not %d", name,
                      oldest, choice->branch);
    return 0;
}

static int check_own_packages(const struct step_context *ctx, const struct driver_choice *choice,
                              struct error *err)
{
    const struct distribution *distribution = ctx->platform.distribution;
    const struct driver_settings *wanted = &ctx->host->driver;
    const char *name = platform_name(ctx->platform);
    bool is_ubuntu = distribution->family == FAMILY_UBUNTU;
    if (!distribution->own_driver_branch)
        return refuse(err, "remove `driver.source`", "%s has no driver packages of its own", name);
    if (wanted->version && !is_ubuntu)
        return refuse(err, "remove `driver.version`, or choose another `driver.source`",
                      "the driver packages of %s have only their newest version", name);
    if (!is_ubuntu && wanted->branch &&
        (choice->is_prebuilt || wanted->branch != distribution->own_driver_branch))
        return refuse(
            err, str_format("remove `driver.branch`, or else %s", runfile_hint(wanted->branch)),
            "the driver packages of %s have only one branch", name);
    if (!is_ubuntu && choice->is_prebuilt && !choice->is_open)
        return refuse(err, "use `driver.source: nvidia`, without Secure Boot or with a DKMS key",
                      "%s has only the open module, and this host needs the proprietary one", name);
    if (!is_ubuntu && !choice->is_prebuilt && ctx->facts->has_nvswitch)
        return refuse(err, runfile_hint(DEFAULT_DRIVER_BRANCH),
                      "this host has NVSwitches, and %s has no Fabric Manager", name);
    return 0;
}

static int find_runfile(struct driver_choice *choice, struct error *err)
{
    choice->version = str_or(choice->version, known_runfile(choice->branch));
    if (choice->version)
        return 0;
    return refuse(err, "set `driver.version` to the runfile's full version",
                  "this gkube knows no runfile of branch %d", choice->branch);
}

static int check_gpus(struct limits limits, const struct driver_choice *choice, struct error *err)
{
    int newest = limits.ceiling->newest_branch, oldest = limits.floor->oldest_branch;
    if (choice->branch > newest)
        return refuse(err,
                      newest < DEFAULT_DRIVER_BRANCH
                          ? runfile_hint(newest)
                          : str_format("set `driver: {branch: %d}` on this host, or remove the "
                                       "`driver` key so that gkube chooses",
                                       newest),
                      "this host has a GPU that is %s, which no driver after branch %d supports, "
                      "and this host would get %d",
                      limits.ceiling->name, newest, choice->branch);
    if (choice->branch < oldest)
        return refuse(err, "choose a newer `driver.branch`, from `driver.source: nvidia`",
                      "this host has a GPU that is %s, which needs branch %d or newer, and this "
                      "host would get %d",
                      limits.floor->name, oldest, choice->branch);

    const struct generation *unsupported =
        choice->is_open ? limits.needs_proprietary : limits.needs_open;
    const char *module = choice->is_open ? MODULE_OPEN : MODULE_PROPRIETARY;
    if (unsupported)
        return refuse(err, "remove `driver.module`, so that gkube chooses",
                      "this host has a GPU that is %s, which the %s module does not support",
                      unsupported->name, module);
    if (choice->is_open ? choice->branch < FIRST_OPEN_BRANCH
                        : choice->branch > LAST_PROPRIETARY_BRANCH)
        return refuse(err, "remove `driver.module`, or choose another branch",
                      "branch %d has no %s module", choice->branch, module);
    return 0;
}

static int check_signature(const struct step_context *ctx, const struct driver_choice *choice,
                           struct error *err)
{
    bool is_runfile = str_equal(choice->source, DRIVER_FROM_RUNFILE);
    if (!ctx->facts->secure_boot || choice->is_prebuilt || skips_check(ctx, "secure-boot") ||
        (ctx->facts->dkms_key_enrolled && !is_runfile))
        return 0;
    return refuse(err,
                  has_signed_modules(ctx->platform.distribution)
                      ? "remove `driver.source`, so that the host gets signed modules"
                  : is_runfile
                      ? "turn Secure Boot off, or install a signed driver by hand"
                      : "install dkms, generate a key (`dkms generate_mok`, or before dkms 3.1 any "
                        "build) and enrol that (`mokutil --import /var/lib/dkms/mok.pub`, then "
                        "confirm at the console during a reboot), or turn Secure Boot off",
                  "Secure Boot is on, and the kernel would reject a module built on this host");
}

int driver_choose(const struct step_context *ctx, struct driver_choice *choice, struct error *err)
{
    const struct driver_settings *wanted = &ctx->host->driver;
    if (str_equal(wanted->source, DRIVER_PREINSTALLED) || platform_is_retired(ctx->platform))
        return refuse(err, "install one, and gkube keeps it",
                      "there is no NVIDIA driver for kernel %s, and %s", ctx->facts->kernel,
                      platform_is_retired(ctx->platform)
                          ? "gkube installs none on a system that is past its end of life"
                          : "`driver.source` is preinstalled");

    struct limits limits = limits_of(ctx->facts);
    if ((limits.needs_open && limits.needs_proprietary) ||
        limits.floor->oldest_branch > limits.ceiling->newest_branch)
        return refuse(err, "move one kind of GPU to another host, or bind it to vfio-pci",
                      "no driver supports both kinds of GPU on this host: %s, and %s",
                      limits.ceiling->name, limits.floor->name);

    const char *source = str_or(wanted->source, usual_source(ctx, limits));
    bool is_own = str_equal(source, DRIVER_FROM_DISTRIBUTION);
    *choice = (struct driver_choice){
        .source = source,
        .branch = wanted->branch ? wanted->branch : usual_branch(ctx, source, limits),
        .version = wanted->version,
        .is_prebuilt = is_own && has_signed_modules(ctx->platform.distribution) &&
                       (needs_signed_modules(ctx) || platform_uses_rpm(ctx->platform)),
    };
    choice->is_open = wanted->module ? str_equal(wanted->module, MODULE_OPEN)
                                     : limits.needs_open || (!limits.needs_proprietary &&
                                                             choice->branch >= OPEN_BY_DEFAULT);

    if (wanted->sha256 && !str_equal(source, DRIVER_FROM_RUNFILE))
        return refuse(err, "set `driver.source: runfile`, or remove the checksum",
                      "`driver.sha256` is for a runfile, and this host gets packages");
    if ((is_own && check_own_packages(ctx, choice, err)) || check_gpus(limits, choice, err) ||
        check_signature(ctx, choice, err))
        return -1;
    if (str_equal(source, DRIVER_FROM_RUNFILE))
        return find_runfile(choice, err);
    return is_own ? 0 : check_nvidias_packages(ctx, choice, err);
}
