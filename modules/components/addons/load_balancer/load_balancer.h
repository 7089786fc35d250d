/* The load balancer add-on, which other add-ons wait for. */
#pragma once

#include "components/component.h"

extern const struct step step_load_balancer;
