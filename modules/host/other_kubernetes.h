#pragma once

#include "host/facts.h"

struct strlist other_kubernetes_paths(void);
int refuse_other_kubernetes(const struct facts *facts, struct error *err);
