#pragma once

#include "components/component.h"

struct driver_choice;

#define NOUVEAU_BLACKLIST "/etc/modprobe.d/gkube-nouveau.conf"
#define DRIVER_MODULES_FILE "/etc/modules-load.d/gkube-nvidia.conf"
#define PERSISTENCED_DROP_IN "/etc/systemd/system/nvidia-persistenced.service.d/gkube.conf"
#define DRIVER_OPTIONS_FILE "/etc/modprobe.d/gkube-nvidia.conf"
#define FABRIC_MODULES_FILE "/etc/modules-load.d/gkube-nvlink.conf"
#define PERSISTENCED_UNIT "/etc/systemd/system/nvidia-persistenced.service"
#define RUNFILE_MARK STATE_DIR "/runfile"
#define DRIVER_STREAMS "nvidia-driver"
/* The driver that a host had, for as long as it may have to be put back. */
#define DRIVER_RECORD STATE_DIR "/driver-before.json"
#define FABRIC_MANAGER "nvidia-fabricmanager"

extern const struct step step_nouveau, step_driver_packages, step_driver, step_fabric_manager,
    step_upgrade_driver, step_upgrade_reboot, step_restore_driver, step_gpu_count, step_nvidia_smi;

/* The step must read INSTALLED_RECORD and RUNFILE_MARK. */
int check_driver_is_safe(const struct step_context *ctx, struct error *err);
void plan_driver(struct plan *plan, const struct driver_choice *choice);
/* What Ubuntu's prebuilt driver takes, with the kernels that go with it. */
struct strlist ubuntus_packages(const struct step_context *ctx, const struct driver_choice *choice);
void plan_driver_unload(struct plan *plan); /* a runfile's is uninstalled too */
bool needs_fabric_manager_repository(const struct step_context *ctx);
bool needs_nvlsm_repository(const struct step_context *ctx);
const char *driver_wanted(const struct step_context *ctx);
int check_driver_upgradable(const struct step_context *ctx, struct error *err);
int plan_driver_downloads(struct plan *plan, struct error *err);
int check_gpu_count(const struct step_context *ctx, struct error *err);
