/* The NVIDIA Container Toolkit's files and steps. */
#pragma once

#include "components/component.h"

#define NVIDIA_RUNTIME "/usr/bin/nvidia-container-runtime"
#define TOOLKIT_CONFIG "/etc/nvidia-container-runtime/config.toml"
#define ACCEPTS_VARIABLE "accept-nvidia-visible-devices-envvar-when-unprivileged"
#define ACCEPTS_MOUNTS "accept-nvidia-visible-devices-as-volume-mounts"

extern const struct step step_nvidia_docker, step_device_links, step_undo_device_links,
    step_toolkit, step_undo_toolkit;
