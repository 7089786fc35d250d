/* What a host's `driver` and `toolkit` keys ask for. NULL and 0 leave the choice to gkube. */
#pragma once

#include "base/json.h"

#define DRIVER_FROM_NVIDIA "nvidia"
#define DRIVER_FROM_DISTRIBUTION "distribution"
#define DRIVER_FROM_RUNFILE "runfile"
#define DRIVER_PREINSTALLED "preinstalled"

#define MODULE_OPEN "open"
#define MODULE_PROPRIETARY "proprietary"

#define CONTAINER_TOOLKIT "nvidia-container-toolkit"
#define NVIDIA_DOCKER2 "nvidia-docker2"

struct driver_settings {
    const char *source, *module;
    int branch; /* also set by a version */
    const char *version, *sha256;
};

struct toolkit_settings {
    const char *package, *version;
};

struct host;

/* `settings` is as in settings.h, which also declares the readers. */
void driver_settings_apply(const json_t *settings, struct host *host);
/* An object with the members `driver` and `toolkit`. */
json_t *driver_settings_describe(const struct host *host);
