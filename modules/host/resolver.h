/* The file from which a host's kubelet takes the name servers for CoreDNS and other pods. */
#pragma once

#include "host/facts.h"

#define RESOLV_CONF "/etc/resolv.conf"
#define RESOLVEDS_CONF "/run/systemd/resolve/resolv.conf"
#define RESOLVED_SERVICE "systemd-resolved.service"

/* The right one of the two files. The step must read RESOLVEDS_CONF and RESOLVED_SERVICE. */
const char *host_resolv_conf(const struct facts *facts);
/* Whether a KubeletConfiguration names a file other than the one that kubeadm may put there. */
bool has_chosen_resolv_conf(const json_t *config);
