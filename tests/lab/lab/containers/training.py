"""The images of `verify --deep` and `--fabric`, and one for RDMA."""

from .. import chroot, debian
from ..profiles import Profile
from . import layers
from .image import ALL_GPUS, Catalogue, image

UNUSED = (
    "/usr/include /usr/lib/gcc /usr/libexec/gcc /usr/lib/x86_64-linux-gnu/*.a /usr/share/proj /var/cache/apt"
)
# Debian builds PyTorch without libuv. torchrun does not heed USE_LIBUV.
WITHOUT_LIBUV = (
    "cd /usr/lib/python3/dist-packages/torch/distributed; "
    "sed -i 's/is_master=False,/& use_libuv=False,/' rendezvous.py; "
    "sed -i 's/multi_tenant=True,/& use_libuv=False,/' elastic/rendezvous/static_tcp_rendezvous.py"
)


def images(profile: Profile) -> Catalogue:
    tools, base = debian.tools(profile), debian.base(profile)
    stand_ins = layers.files("acceptance", {})
    torch = layers.system(chroot.extended(base, "python3-torch", f"rm -rf {UNUSED}; {WITHOUT_LIBUV}"))
    perftest = layers.perftest(chroot.extended(base, "perftest ibverbs-providers"))
    return {
        "nvcr.io/nvidia/cloud-native/dcgm:4.6.0-1-ubuntu24.04": image(
            [layers.base(tools), layers.python(tools), stand_ins], "nv-hostengine", env=ALL_GPUS
        ),
        "nvcr.io/nvidia/pytorch:26.01-py3": image(
            [torch, stand_ins], command="bash", env=(*ALL_GPUS, "USE_LIBUV=0")
        ),
        "ghcr.io/lab/perftest:1": image([layers.base(tools), perftest], command="sh"),
    }
