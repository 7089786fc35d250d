/* Docker does not start if an option is both a flag in its unit and a key in its file. */
#pragma once

#include "components/component.h"

/* Pending while Docker has yet to read its file again. */
#define DOCKER_RELOAD "docker-registries"
#define DAEMON_JSON "/etc/docker/daemon.json"

/* Removes from `config` the new keys that a flag already sets to the same effect. */
void docker_defer_to_flags(const struct facts *facts, const json_t *before, json_t *config);
/* A conflict fails a plan that has actions, and is a note in one that leaves Docker alone. */
int docker_check_flags(struct plan *plan, const json_t *config, struct error *err);
