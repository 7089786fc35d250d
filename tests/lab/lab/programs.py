"""The stand-ins that are written in C."""

from pathlib import Path

from .cache import cached
from .paths import SOURCE
from .util import run, symlink

SOURCES = SOURCE / "programs"

# Strict C11 keeps newer glibc symbols out, so that what a new machine builds runs on an older host.
GCC = ("gcc", "-std=c11", "-D_POSIX_C_SOURCE=200809L", "-Os", "-s", "-Wall", "-Wextra")

# NVIDIA's toolkit gives containers the driver's firmware, so a link there shows them the module's state.
FIRMWARE = "usr/lib/firmware/nvidia/{}/gsp_lab.bin"


def program(name: str, *libraries: str) -> Path:
    source = SOURCES / f"{name}.c"

    def build(out: Path) -> None:
        run(*GCC, "-o", out / name, source, *libraries)

    return cached(name, [source, *libraries], build) / name


def driver(version: str) -> Path:
    """A folder with one driver version's nvidia-smi, libraries and firmware."""
    sources = SOURCES / "driver"

    def build(out: Path) -> None:
        for library, source in (("libnvidia-ml.so", "nvml.c"), ("libcuda.so", "cuda.c")):
            flags = ["-shared", "-fPIC", f"-Wl,-soname,{library}.1", f'-DVERSION="{version}"']
            run(*GCC, *flags, "-o", out / f"{library}.{version}", sources / source, sources / "module.c")
            symlink(out / f"{library}.1", f"{library}.{version}")
        symlink(out / "firmware", "../../../../../run/lab/nvidia")
        parts = [sources / f"{name}.c" for name in ("nvidia-smi", "control", "fields", "mig", "users", "xml")]
        run(*GCC, "-o", out / "nvidia-smi", *parts, out / "libnvidia-ml.so.1")

    return cached(f"driver-{version}", [sources], build)
