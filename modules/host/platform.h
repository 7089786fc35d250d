/* The distributions and processors that gkube supports, and what upstreams call them. */
#pragma once

#include "host/facts.h"

enum family {
    FAMILY_DEBIAN,
    FAMILY_UBUNTU,
    FAMILY_EL, /* RHEL and its rebuilds */
    FAMILY_AMAZON,
};

struct distribution {
    const char *os, *version; /* as os-release has them; 9 stands for 9.5 too */
    enum family family;
    /* The codename, or the major version of RHEL that it matches. NULL past its end of life. */
    const char *release;
    const char
        *docker_name;      /* its directory in Docker's repository; NULL: it has its own packages */
    const char *cuda_name; /* its directory in NVIDIA's repository */
    int oldest_driver_branch; /* that NVIDIA still maintains there; 0: none is for this kernel */
    int own_driver_branch;    /* of the distribution's own packages; 0: it has none */
    const char *cuda_key;     /* that signs NVIDIA's rpms; for apt, a package brings the key */
};

struct processor {
    const char *machine;   /* as uname and rpm have it */
    const char *name;      /* as Go and dpkg have it */
    const char *cuda_name; /* its directory in NVIDIA's repository */
};

struct platform {
    const struct distribution *distribution;
    const struct processor *processor;
};

int platform_find(const struct facts *facts, struct platform *platform, struct error *err);

/* The known release of the host's distribution that is most like its own. */
const char *platform_nearest_version(const struct facts *facts);
const char *platform_name(struct platform platform); /* "rocky 9" */
bool platform_uses_rpm(struct platform platform);
/* Then its repositories are gone or frozen, and gkube installs no package. */
bool platform_is_retired(struct platform platform);
/* Whether it is RHEL of that major version, or a system like it. */
bool platform_is_el(struct platform platform, const char *release);
