#!/bin/sh
# Written by gkube. NVIDIA's hook, for pods: before 1.18 it takes another configuration only by this flag.
exec /usr/bin/nvidia-container-runtime-hook -config /etc/gkube/nvidia-container-runtime/config.toml "$@"
