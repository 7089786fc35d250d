/* The host firewall's steps and checks. */
#pragma once

#include "components/component.h"

extern const struct step step_firewall, step_undo_firewall, step_firewall_annotation;

host_check check_packet_filter;

/* Whether gkube's rules allow addresses where no host is. It needs what step_firewall reads. */
bool firewall_is_too_open(const struct step_context *ctx);
