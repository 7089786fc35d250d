/* Every default version, URL and image. A default is a version that has run. */
#pragma once

#define GKUBE_VERSION "0.1.0"

#define DEFAULT_KUBERNETES_VERSION "1.37.3"
#define DEFAULT_POD_CIDR "10.244.0.0/16"
#define DEFAULT_SERVICE_CIDR "10.96.0.0/12"
#define DEFAULT_DRIVER_BRANCH 580
#define RUNFILE_VERSIONS "580.178.04", "595.91.07", "610.57.04"
#define DEFAULT_PLUGIN_VERSION "0.20.2"
/* Before it, options are flags only, and GPUs are always named by UUID. */
#define FIRST_PLUGIN_WITH_VARIABLES "0.9.0"
#define DEFAULT_ID_STRATEGY "index"
#define TOOLKIT_PACKAGE_VERSION "1.20.2-1"
#define OLDEST_SAFE_DRIVERS "580.178.04", "595.91.07", "610.57.04", "615.71.09"
#define OLDEST_SAFE_TOOLKIT "1.19.1"
/* Under it, a GPU container with a read-only /etc/nvidia does not start. */
#define FAULTY_TOOLKIT "1.20.0"
/* The release with long-term support. */
#define CONTAINERD_SERIES "2.3"
#define LAST_DOCKER_FOR_DOCKERSHIM "28"
#define HELM_VERSION "4.3.2"
#define KUEUE_VERSION "0.17.8"
#define DRA_DRIVER_VERSION "0.4.1"
#define CNI_PLUGINS_VERSION "1.9.1"
/* Its releases have no checksum files. These sums are the ones that Kubespray records. */
#define CRI_DOCKERD_VERSION "0.3.25"
#define CRI_DOCKERD_AMD64_SHA256 "adb9b9785dc10fe49107f5d9e6a62c4271d268a214b9813f5dce251afc9d78ff"
#define CRI_DOCKERD_ARM64_SHA256 "7eda6e815ed80ddf28095587038a8c48cb9af2060f7b45f9d8e68603c42caa67"

#define KUBERNETES_DOWNLOADS "https://dl.k8s.io/release"
#define CNI_PLUGINS_DOWNLOADS "https://github.com/containernetworking/plugins/releases/download"
#define CRICTL_DOWNLOADS "https://github.com/kubernetes-sigs/cri-tools/releases/download"
#define CRI_DOCKERD_DOWNLOADS "https://github.com/Mirantis/cri-dockerd/releases/download"
#define HELM_DOWNLOADS "https://get.helm.sh"
#define CALICO_CHARTS "https://docs.tigera.io/calico/charts"
#define NVIDIA_CHARTS "https://helm.ngc.nvidia.com/nvidia"
#define RUNFILE_DOWNLOADS "https://us.download.nvidia.com/tesla"
#define EPEL_REPOSITORY "https://dl.fedoraproject.org/pub/epel"
#define DOCKER_REPOSITORY "https://download.docker.com/linux"
#define TOOLKIT_SERVER "nvidia.github.io"
#define TOOLKIT_REPOSITORY "https://" TOOLKIT_SERVER "/libnvidia-container"
#define CUDA_REPOSITORY "https://developer.download.nvidia.com/compute/cuda/repos"
#define CUDA_KEYRING_PACKAGE "cuda-keyring_1.1-1_all.deb"

/* For `mirrors: china`. The first two are DaoCloud's, and take upstream's host as a directory. */
#define CHINA_FILES "https://files.m.daocloud.io"
#define CHINA_IMAGES "m.daocloud.io"
#define CHINA_PACKAGES "https://mirrors.ustc.edu.cn"

#define DOCKER_HUB_SERVER "registry-1.docker.io"
#define KUBERNETES_REGISTRY "registry.k8s.io"
#define FLANNEL_IMAGE "ghcr.io/flannel-io/flannel:v0.28.9"
#define FLANNEL_CNI_IMAGE "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3"
#define PLUGIN_IMAGE "nvcr.io/nvidia/k8s-device-plugin"
#define DRA_DRIVER_IMAGE KUBERNETES_REGISTRY "/dra-driver-nvidia/dra-driver-nvidia-gpu"
#define KUEUE_IMAGES KUBERNETES_REGISTRY "/kueue"
#define EARLY_PLUGIN_IMAGE "docker.io/nvidia/k8s-device-plugin"
/* The newest that upstream names, in its chart. */
#define GPUSHARE_IMAGES "registry.cn-beijing.aliyuncs.com/acs"
#define GPUSHARE_EXTENDER_TAG ":v1.0.0-ce6f800-aliyun"
#define GPUSHARE_PLUGIN_TAG ":v1.0.0-2656995-aliyun"
#define GPUSHARE_EXTENDER_IMAGE GPUSHARE_IMAGES "/k8s-gpushare-schd-extender" GPUSHARE_EXTENDER_TAG
#define GPUSHARE_PLUGIN_IMAGE GPUSHARE_IMAGES "/k8s-gpushare-plugin" GPUSHARE_PLUGIN_TAG
#define GPUSHARE_EARLIER_TAGS ":1.11-d170d8a", ":v2-1.11-aff8a23"
#define CUDA_TEST_IMAGE "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0"
#define DCGM_IMAGE "nvcr.io/nvidia/cloud-native/dcgm:4.6.0-1-ubuntu24.04"
/* It has nccl-tests too. */
#define PYTORCH_IMAGE "nvcr.io/nvidia/pytorch:26.01-py3"
#define JUPYTER_IMAGE "quay.io/jupyter/tensorflow-notebook:cuda-2026-11-02"
#define DASHBOARD_IMAGE "ghcr.io/headlamp-k8s/headlamp:v0.46.0"
#define DNS_TEST_IMAGE "registry.k8s.io/e2e-test-images/busybox:1.36.1-1"

#define NOTEBOOK_DIR "/srv/gkube/notebooks"
#define NOTEBOOK_NODE_PORT 30888
#define METALLB_MANIFEST                                                          \
    "https://raw.githubusercontent.com/metallb/metallb/v0.16.1/config/manifests/" \
    "metallb-native.yaml"
#define METALLB_SHA256 "bf25feebb7582ca7df845efd52ffbc2960d6cbf4cfc972f47fded9f788b67f0b"

#define MACHINE_DISK_GB 100
#define ALIYUN_API "ros.aliyuncs.com"
#define ALIYUN_IMAGE "ubuntu_24_04_x64_20G"
#define ALIYUN_DISK_TYPE "cloud_essd"
#define ALIYUN_MASTER_TYPE "ecs.g6.xlarge"
#define ALIYUN_NODE_TYPE "ecs.gn6i-c4g1.xlarge"
#define ALIYUN_SUBNET "192.168.0.0/20"
#define GCE_API "compute.googleapis.com"
#define GCE_TOKEN_URL "https://oauth2.googleapis.com/token"
#define GCE_IMAGE "projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64"
#define GCE_DISK_TYPE "pd-balanced"
#define GCE_MASTER_TYPE "e2-standard-4"
#define GCE_NODE_TYPE "n1-standard-4"
#define GCE_ACCELERATOR "nvidia-tesla-t4"
