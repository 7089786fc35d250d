/* The steps of `gkube upgrade`, and what they ask of each other. */
#pragma once

#include "steps/steps.h"

/* On a Node from before its drain until it is proven again. */
#define UPGRADE_MARK "gkube/upgrading"
#define ETCD_MANIFEST "/etc/kubernetes/manifests/etcd.yaml"
/* The driver that a host had, for as long as it may have to be put back. */
#define DRIVER_RECORD STATE_FOLDER "/driver-before.json"

extern const struct step step_upgrade_survey, step_upgrade_repositories, step_upgrade_downloads,
    step_upgrade_begin, step_upgrade_kubernetes, step_upgrade_packages, step_upgrade_driver,
    step_upgrade_reboot, step_restore_driver, step_upgrade_end;

/* upgrade.c: an array of {component, from, to}; `from` may be null. */
json_t *upgrades_of(const struct scene *scene);
bool upgrade_is_unfinished(const struct scene *scene);

/* upgrade_kubernetes.c: the oldest part of Kubernetes on the host, if it is behind the target. */
const char *kubernetes_behind(const struct scene *scene);
void plan_kubernetes_downloads(struct plan *plan);

/* upgrade_etcd.c: notes each etcd on the way to the target that wants a later one before it. */
void plan_etcd_notes(struct plan *plan);

/* upgrade_packages.c. The first two give the version that is wanted, if the host has another. */
const char *runtime_wanted(const struct scene *scene);
const char *toolkit_wanted(const struct scene *scene);
const char *toolkit_installed(const struct facts *facts);
int check_packages_upgradable(const struct scene *scene, struct error *err);
/* As if the host lacked all that is to be replaced, so that the steps of `up` install it. */
const struct scene *scene_without_the_old(const struct scene *scene);

/* upgrade_driver.c */
const char *driver_wanted(const struct scene *scene);
int check_driver_upgradable(const struct scene *scene, struct error *err);
int plan_driver_downloads(struct plan *plan, struct error *err);
