#include "host/platform.h"

#include "base/version.h"

static const struct distribution distributions[] = {
    {"ubuntu", "22.04", FAMILY_UBUNTU, "jammy", "ubuntu", "ubuntu2204", 580, 580, NULL},
    {"ubuntu", "24.04", FAMILY_UBUNTU, "noble", "ubuntu", "ubuntu2404", 580, 580, NULL},
    {"ubuntu", "26.04", FAMILY_UBUNTU, "resolute", "ubuntu", "ubuntu2604", 595, 580, NULL},
    {"debian", "12", FAMILY_DEBIAN, "bookworm", "debian", "debian12", 580, 535, NULL},
    {"debian", "13", FAMILY_DEBIAN, "trixie", "debian", "debian13", 595, 550, NULL},
    {"rhel", "8", FAMILY_EL, "8", "rhel", "rhel8", 580, 0, "D42D0685"},
    {"rhel", "9", FAMILY_EL, "9", "rhel", "rhel9", 580, 0, "D42D0685"},
    {"rhel", "10", FAMILY_EL, "10", "rhel", "rhel10", 580, 0, "CDF6BA43"},
    {"rocky", "8", FAMILY_EL, "8", "rhel", "rhel8", 580, 0, "D42D0685"},
    {"rocky", "9", FAMILY_EL, "9", "rhel", "rhel9", 580, 0, "D42D0685"},
    {"rocky", "10", FAMILY_EL, "10", "rhel", "rhel10", 580, 0, "CDF6BA43"},
    {"almalinux", "8", FAMILY_EL, "8", "rhel", "rhel8", 580, 0, "D42D0685"},
    /* AlmaLinux's own packages follow NVIDIA's newest branch, which is at least this one. */
    {"almalinux", "9", FAMILY_EL, "9", "rhel", "rhel9", 580, 595, "D42D0685"},
    {"almalinux", "10", FAMILY_EL, "10", "rhel", "rhel10", 580, 595, "CDF6BA43"},
    {"centos", "8", FAMILY_EL, "8", "rhel", "rhel8", 580, 0, "D42D0685"},
    {"centos", "9", FAMILY_EL, "9", "centos", "rhel9", 580, 0, "D42D0685"},
    {"centos", "10", FAMILY_EL, "10", "centos", "rhel10", 580, 0, "CDF6BA43"},
    {"amzn", "2023", FAMILY_AMAZON, "2023", NULL, "amzn2023", 580, 0, "D42D0685"},
    {"alinux", "3", FAMILY_EL, "8", "rhel", "rhel8", 0, 0, "D42D0685"},

    {"ubuntu", "16.04", .family = FAMILY_UBUNTU},
    {"ubuntu", "18.04", .family = FAMILY_UBUNTU},
    {"ubuntu", "20.04", .family = FAMILY_UBUNTU},
    {"debian", "10", .family = FAMILY_DEBIAN},
    {"debian", "11", .family = FAMILY_DEBIAN},
    {"rhel", "7", .family = FAMILY_EL},
    {"centos", "7", .family = FAMILY_EL},
    {"amzn", "2", .family = FAMILY_AMAZON},
};

static const struct processor processors[] = {
    {"x86_64", "amd64", "x86_64"},
    {"aarch64", "arm64", "sbsa"},
};

static const char *supported_systems(void)
{
    struct strbuf text = {0};
    for (const struct distribution *row = distributions; row->release; row++)
        if (row > distributions && str_equal(row->os, row[-1].os))
            strbuf_addf(&text, ", %s", row->version);
        else
            strbuf_addf(&text, "%s%s %s", text.length ? "; " : "", row->os, row->version);
    return strbuf_text(&text);
}

int platform_find(const struct facts *facts, struct platform *platform, struct error *err)
{
    *platform = (struct platform){0};
    for (size_t i = 0; i < LENGTH(distributions); i++) {
        const struct distribution *row = &distributions[i];
        if (str_equal(row->os, facts->os) && version_in(facts->os_version, row->version))
            platform->distribution = row;
    }
    for (size_t i = 0; i < LENGTH(processors); i++)
        if (str_equal(processors[i].machine, facts->machine))
            platform->processor = &processors[i];

    /* Nothing is installed on an adopted host without GPUs, so any Linux will do. */
    static const struct distribution any = {"linux", "", .family = FAMILY_DEBIAN};
    if (!platform->distribution && facts_adopted(facts) && !facts->pci_gpu_count)
        platform->distribution = &any;

    if (!platform->distribution || !platform->processor) {
        error_set(err, ERROR_UNSUPPORTED, "%s %s on %s is not supported",
                  str_or(facts->os, "this system"), str_or(facts->os_version, ""), facts->machine);
        return fail_hint(err, "on x86_64 or aarch64, use one of: %s", supported_systems());
    }
    if (!facts->has_systemd) {
        error_set(err, ERROR_UNSUPPORTED, "systemd is not running");
        return fail_hint(err, "use a machine that boots with systemd, not a container");
    }
    return 0;
}

const char *platform_nearest_version(const struct facts *facts)
{
    const char *below = NULL, *lowest = NULL;
    for (const struct distribution *row = distributions;
         row < distributions + LENGTH(distributions); row++) {
        if (!str_equal(row->os, facts->os))
            continue;
        /* Debian's testing has no version. */
        if ((str_empty(facts->os_version) || version_at_least(facts->os_version, row->version)) &&
            version_at_least(row->version, below))
            below = row->version;
        if (!lowest || version_at_least(lowest, row->version))
            lowest = row->version;
    }
    return str_or(below, str_or(lowest, facts->os_version));
}

const char *platform_name(struct platform platform)
{
    return str_format("%s %s", platform.distribution->os, platform.distribution->version);
}

bool platform_uses_rpm(struct platform platform)
{
    return platform.distribution->family >= FAMILY_EL;
}

bool platform_is_retired(struct platform platform)
{
    return !platform.distribution->release;
}

bool platform_is_el(struct platform platform, const char *release)
{
    return platform.distribution->family == FAMILY_EL &&
           str_equal(platform.distribution->release, release);
}
