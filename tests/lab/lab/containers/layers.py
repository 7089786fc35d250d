"""Image layers, cut from Debian's packages and the folders under images/."""

import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ..cache import Input, cached, file_hash
from ..paths import SOURCE
from ..util import copy, files_under, remove, render, run, symlink

LIBRARIES = "usr/lib/x86_64-linux-gnu"
LOADER = "ld-linux-x86-64.so.2"
GLIBC = (LOADER, "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2", "librt.so.1")
UNUSED_PYTHON = (
    "__pycache__",
    "config-3*",
    "distutils",
    "lib2to3",
    "pydoc_data",
    "test",
    "_test*",
    "_codecs_*",
)


def _pack(tree: Path, out: Path) -> None:
    """Leave one tar file in `out`, named by its hash. Uncompressed, since every host unpacks it."""
    archive = out / "layer"
    run("tar", "--sort=name", "--mtime=@1", "--owner=0", "--group=0", "-cf", archive, "-C", tree, ".")
    archive.rename(out / file_hash(archive))
    remove(tree)


def _layer(name: str, inputs: Iterable[Input], fill: Callable[[Path], None]) -> Path:
    def build(out: Path) -> None:
        (out / "tree").mkdir()
        fill(out / "tree")
        _pack(out / "tree", out)

    return next(cached(f"layer-{name}", inputs, build).iterdir())


def _add_libraries(tools: Path, tree: Path) -> None:
    """Copy in what the tree's programs link to. They must have the same paths in `tools`."""
    programs = [path for path in files_under(tree) if path.read_bytes()[:4] == b"\x7fELF"]
    listing = run("chroot", tools, "ldd", *(f"/{path.relative_to(tree)}" for path in programs))
    for name, path in set(re.findall(r"(\S+) => (/\S+)", listing)):
        if name not in GLIBC:
            real = run("chroot", tools, "realpath", path).strip()
            copy(tools / real.lstrip("/"), tree / LIBRARIES / name)


def base(tools: Path) -> Path:
    """BusyBox and glibc."""

    def fill(tree: Path) -> None:
        busybox = tools / "usr/bin/busybox"
        for applet in run(busybox, "--list").split():
            symlink(tree / "usr/bin" / applet, "busybox")
        (tree / "usr/bin/busybox").unlink(missing_ok=True)
        copy(busybox, tree / "usr/bin/busybox")
        for name in GLIBC:
            copy(tools / LIBRARIES / name, tree / LIBRARIES / name)
        symlink(tree / "lib64" / LOADER, f"../{LIBRARIES}/{LOADER}")
        for name in ("bin", "lib", "sbin"):
            symlink(tree / name, f"usr/{name}")
        for name in ("run", "tmp", "usr/sbin"):
            (tree / name).mkdir()
        (tree / "tmp").chmod(0o1777)
        symlink(tree / "var/run", "../run")
        for name in ("passwd", "group"):
            copy(tools / f"usr/share/base-passwd/{name}.master", tree / "etc" / name)

    return _layer("base", [tools], fill)


def network_tools(tools: Path) -> Path:
    def fill(tree: Path) -> None:
        for name in ("bridge", "conntrack", "nft", "xtables-nft-multi"):
            copy(tools / "usr/sbin" / name, tree / "usr/sbin" / name)
        copy(tools / "usr/bin/ip", tree / "usr/bin/ip")
        copy(tools / "etc/protocols", tree / "etc/protocols")
        shutil.copytree(tools / LIBRARIES / "xtables", tree / LIBRARIES / "xtables", symlinks=True)
        _add_libraries(tools, tree)
        for family in ("iptables", "ip6tables"):
            for suffix in ("", "-save", "-restore"):
                symlink(tree / f"usr/sbin/{family}{suffix}", "xtables-nft-multi")

    return _layer("network", [tools], fill)


def _python(name: str, tools: Path, paths: list[str]) -> Path:
    """Python code as bytecode only, which is half the size and starts at once."""

    def fill(tree: Path) -> None:
        for path in paths:
            if (tools / path).is_dir():
                ignore = shutil.ignore_patterns(*UNUSED_PYTHON, "sitecustomize.py", "*.so.*")
                shutil.copytree(tools / path, tree / path, ignore=ignore, ignore_dangling_symlinks=True)
            elif (tools / path).exists():
                copy(tools / path, tree / path)
        _add_libraries(tools, tree)
        mount = 'mount --bind "$1" "$2/mnt" && exec chroot "$2" python3 -B -m compileall -q -b /mnt'
        run("unshare", "--mount", "sh", "-c", mount, "-", tree, tools)
        for source in tree.rglob("*.py"):
            source.unlink()

    return _layer(name, [tools, *paths], fill)


def python(tools: Path) -> Path:
    return _python("python", tools, ["usr/bin/python3", f"usr/lib/{(tools / 'usr/bin/python3').readlink()}"])


def grpc(tools: Path) -> Path:
    return _python(
        "grpc", tools, [f"usr/lib/python3/dist-packages/{name}" for name in ("grpc", "six.py", "yaml")]
    )


def system(root: Path) -> Path:
    """A whole root filesystem."""

    def fill(tree: Path) -> None:
        run("cp", "-a", f"{root}/.", tree)

    return _layer("system", [root], fill)


def perftest(root: Path) -> Path:
    """ib_write_bw, with libibverbs' provider for soft-RoCE."""

    def fill(tree: Path) -> None:
        provider = next((root / LIBRARIES).glob("libibverbs/librxe-*.so")).relative_to(root)
        for path in ("usr/bin/ib_write_bw", "etc/libibverbs.d/rxe.driver", str(provider)):
            copy(root / path, tree / path)
        _add_libraries(root, tree)

    return _layer("perftest", [root], fill)


def files(name: str, built: Mapping[str, Path]) -> Path:
    """The folder images/NAME, if there is one, and some built files."""
    folder = SOURCE / "images" / name

    def fill(tree: Path) -> None:
        render(folder, tree, {})
        for path, file in built.items():
            copy(file, tree / path)

    return _layer(name, [folder if folder.exists() else "", *built, *built.values()], fill)
