#pragma once

#include "components/component.h"

/* It sorts first, so that any other drop-in overrides it. */
#define LIMITS_NAME "00-gkube-limits.conf"
#define LIMITS_DROP_IN(service) "/etc/systemd/system/" service ".service.d/" LIMITS_NAME

extern const struct step step_runtime_packages, step_containerd, step_docker, step_cri_dockerd,
    step_undo_cri_dockerd, step_proxy, step_data_disk, step_data_dir, step_registries,
    step_undo_proxy, step_undo_data_dir, step_undo_registries, step_docker_limits, step_undo_limits,
    step_images, step_bundled_images, step_undo_containerd, step_undo_docker, step_upgrade_packages;

const char *cri_socket(const char *runtime, const char *kubernetes_version);
bool uses_docker(const struct step_context *ctx);
/* Adds what cri-dockerd needs to a KubeletConfiguration, unless that speaks of it already. */
void set_cri_dockerd_gate(json_t *settings, const struct step_context *ctx);
bool uses_dockershim(const struct step_context *ctx);
bool uses_containerd(const struct step_context *ctx);
/* Raises the limits that a runtime's containers inherit, and gives the effects that this adds to
 * its restart. The step must read LIMITS_DROP_IN(service), and have the probe RUNTIME_UNITS. */
unsigned plan_limits(struct plan *plan, const char *service);
struct strlist node_images(const struct step_context *ctx); /* Kubernetes' own */
void plan_pull(struct plan *plan, struct strlist all);
const char *kube_proxy_image(const struct step_context *ctx);
const char *pause_image(const struct step_context *ctx);
const char *runtime_program(const struct step_context *ctx);
const char *runtime_package(const struct step_context *ctx); /* that gkube would install */
bool lacks_runtime(const struct step_context *ctx);
bool lacks_toolkit(const struct step_context *ctx);
/* The one that the host gets if it has none. */
const char *toolkit_package_version(const struct host *host, const struct target *target);
/* Warns of a runtime or toolkit that the host lacks, and that is newer than the default. */
void plan_untested_packages(const struct step_context *ctx, struct plan *plan);
/* The first two give the version that is wanted, if the host has another. */
const char *runtime_wanted(const struct step_context *ctx);
const char *toolkit_wanted(const struct step_context *ctx);
const char *toolkit_installed(const struct facts *facts);
int check_packages_upgradable(const struct step_context *ctx, struct error *err);
/* As if the host lacked all that is to be replaced, so that the steps of `up` install it. */
const struct step_context *context_as_if_uninstalled(const struct step_context *ctx);

/* containerd or Docker, before Kubernetes' settings are in it. */
struct service_state runtime_service(const struct facts *facts, const char *name);
