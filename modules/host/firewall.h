/* The firewalls that gkube knows. */
#pragma once

#include "host/facts.h"

#define UFW_SETTINGS "/etc/ufw/ufw.conf"
#define UFW_RULES "/etc/ufw/user.rules"

/* "firewalld" and "ufw", where they are on. The step must read that service and the files above. */
struct strlist active_firewalls(const struct facts *facts);
