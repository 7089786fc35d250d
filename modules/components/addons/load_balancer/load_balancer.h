#pragma once

#include "components/component.h"

extern const struct step step_load_balancer;
