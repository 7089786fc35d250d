#!/bin/sh
# Written by gkube. NVIDIA's runtime, which for a pod reads the configuration in the folder below.
# Any other container, such as one of `docker run --gpus`, gets the host's.
folder=/etc/gkube/nvidia-container-runtime
bundle=. previous='' creates=''
for argument; do
    case $previous in --bundle | -b) bundle=$argument ;; esac
    case $argument in
    --bundle=*) bundle=${argument#*=} ;;
    create) creates=1 ;;
    esac
    previous=$argument
done

# In JSON a value's quotation marks are escaped, so nothing that a pod sets can pose as these keys.
is_pod() { grep -qE '[{,[:space:]]"(cgroupsPath": ?"[^"]*kubepods|io\.kubernetes\.cri\.)' "$bundle/config.json"; }
# A pod from before the isolation may know its GPUs only by NVIDIA_VISIBLE_DEVICES.
is_exempt() {
    [ -s "$folder/exempt-pods" ] &&
        grep -oE '[{,[:space:]]"cgroupsPath": ?"[^"]*' "$bundle/config.json" | tr _ - | grep -qFf "$folder/exempt-pods"
}

if [ -n "$creates" ] && [ -e "$folder/config.toml" ] && is_pod && ! is_exempt; then
    unset NVIDIA_CTK_CONFIG_FILE_PATH
    export XDG_CONFIG_HOME="${folder%/*}"
fi
exec /usr/bin/nvidia-container-runtime "$@"
