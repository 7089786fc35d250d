/* The file systems under gkube's directories. Paths have a space as \040, like /etc/fstab. */
#pragma once

#include "host/facts.h"

#define MOUNTS_PROBE "probes/mounts.sh"
#define MISSING_DISKS_PROBE "probes/missing-disks.sh"
#define CHECK_MISSING_DISK "missing-disk"
#define ETCD_DIR "/var/lib/etcd"
#define KUBELET_DIR "/var/lib/kubelet"

struct mount {
    const char *folder; /* without symbolic links; NULL if the probe said nothing of it */
    const char *point, *type;
    bool is_read_only, is_noexec;
    bool returns_at_boot;
    const char
        *unmounted; /* a disk that /etc/fstab lists for the directory, and that is not there */
};

/* `name` is a directory in the probe's list, or a runtime's name for the directory with its data.
 */
struct mount mount_of(const struct facts *facts, const char *name);

/* Fails if a disk that has held a service's data is not mounted. */
int check_missing_disks(const struct facts *facts, struct error *err);
