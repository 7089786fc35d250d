/* What the steps that add repositories and install packages ask of each other. */
#pragma once

#include "host/sources.h"
#include "steps/steps.h"

#define TOOLKIT_KEY "/etc/apt/keyrings/gkube-nvidia-toolkit.asc"
#define TOOLKIT_LIST "/etc/apt/sources.list.d/gkube-nvidia-toolkit.list"
#define DOCKER_PIN "/etc/apt/preferences.d/gkube-docker"
#define CUDA_PIN "/etc/apt/preferences.d/00-gkube-cuda"
#define DRIVER_OPTIONS_FILE "/etc/modprobe.d/gkube-nvidia.conf"
#define CUDA_LIST "/etc/apt/sources.list.d/gkube-cuda.list"
#define NON_FREE_LIST "/etc/apt/sources.list.d/gkube-non-free.list"
#define DNF_REPOSITORY(name) "/etc/yum.repos.d/gkube-" name ".repo"
#define DNF_KEY(name) "/etc/pki/rpm-gpg/gkube-" name ".asc"
#define FABRIC_MODULES_FILE "/etc/modules-load.d/gkube-nvlink.conf"
#define PERSISTENCED_UNIT "/etc/systemd/system/nvidia-persistenced.service"
#define RUNFILE_MARK STATE_FOLDER "/runfile"
#define DRIVER_STREAMS "nvidia-driver"
#define VERSIONLOCK "python3-dnf-plugin-versionlock"

/* What a step must read in order to call repositories_needed() or driver_choose(). */
#define PACKAGE_FILES SOURCE_FILES, INSTALLED_RECORD
#define PACKAGE_PATHS                                                                           \
    "/etc/apt/keyrings/*", "/usr/share/keyrings/*", "/etc/apt/trusted.gpg.d/*", NVIDIA_RUNTIME, \
        "/usr/bin/nvidia-uninstall", "/usr/bin/nv-fabricmanager", RUNFILE_MARK,                 \
        STATE_FOLDER "/NVIDIA-*.run"
#define NVIDIA_PACKAGES "*nvidia*", "*cuda*", "libnv*", "nvlsm", "glx-*", "update-glx"

/* packages.c */
const char *runtime_program(const struct scene *scene);
const char *runtime_package(const struct scene *scene); /* that gkube would install */
bool lacks_runtime(const struct scene *scene);
bool lacks_toolkit(const struct scene *scene);
/* The one that the host gets if it has none. */
const char *toolkit_package_version(const struct host *host, const struct target *target);
/* Warns of a runtime or toolkit that the host lacks, and that is newer than the default. */
void plan_untested_packages(const struct scene *scene, struct plan *plan);

/* holds.c */
bool can_get_versionlock(const struct scene *scene);
bool can_hold(const struct scene *scene);
/* The step must read HELD_RECORD and INSTALLED_RECORD. */
struct strlist own_holds(const struct scene *scene);

/* repositories.c */
struct repositories {
    bool docker, toolkit, cuda, epel, non_free;
    bool cuda_only_for_nvlsm; /* beside Ubuntu's own driver, of which it must replace nothing */
};
struct repositories repositories_needed(const struct scene *scene);
const char *cuda_folder(const struct scene *scene, const char *base);

/* sources.c */
/* The host's enabled entries, less those that the `sources` step comments out. */
struct sources usable_sources(const struct scene *scene);

/* apt_repositories.c */
void plan_apt_repositories(const struct scene *scene, struct plan *plan);

/* dnf_repositories.c */
void plan_dnf_repositories(const struct scene *scene, struct plan *plan);
/* The disabled repositories that dkms and the driver's libraries come from. */
struct strlist build_repositories(const struct scene *scene);

/* kernel_packages.c */
struct strlist header_packages(const struct scene *scene);
/* The running kernel's flavours that upgrades follow, such as "generic" or "cloud-amd64". */
struct strlist kernel_flavours(const struct facts *facts);
/* The flavour in the names of Ubuntu's prebuilt modules. */
const char *modules_flavour(const char *flavour);
/* The installed packages whose upgrade brings a new kernel. The step must read KERNEL_PACKAGES. */
#define KERNEL_PACKAGES "linux-*"
struct strlist kernel_metapackages(const struct facts *facts);
/* Ubuntu keeps the InfiniBand modules there. */
struct strlist extra_module_packages(const struct facts *facts, bool for_later_kernels);
/* An rpm of the running kernel: "devel" gives kernel-devel=5.14.0-503.el9. */
const char *kernel_rpm(const struct scene *scene, const char *part);

/* driver.c. The step must read INSTALLED_RECORD and RUNFILE_MARK. */
int check_driver_is_safe(const struct scene *scene, struct error *err);

/* driver_packages.c */
struct driver_choice;
void plan_driver(struct plan *plan, const struct driver_choice *choice);
/* What Ubuntu's prebuilt driver takes, with the kernels that go with it. */
struct strlist ubuntus_packages(const struct scene *scene, const struct driver_choice *choice);
void plan_driver_unload(struct plan *plan); /* a runfile's is uninstalled too */

/* fabric_manager.c */
bool needs_fabric_manager_repository(const struct scene *scene);
bool needs_nvlsm_repository(const struct scene *scene);
