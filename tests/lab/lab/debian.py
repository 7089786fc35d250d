"""Everything that comes from Debian's archive."""

import tempfile
from pathlib import Path

from .cache import cached
from .profiles import BASE_PACKAGES, MIRROR_PACKAGES, RDMA_PACKAGES, TOOL_PACKAGES, Profile
from .util import copy, remove, run, say, write

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
SKIPPED = ("/usr/share/doc/*", "/usr/share/info/*", "/usr/share/locale/*", "/usr/share/man/*")


def _machine_mirror() -> list[str]:
    """The machine's own mirror. Without one, as on Ubuntu, mmdebstrap has a default."""
    listing = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")
    return [uri for uri in listing.split() if uri.startswith("http")][:1]


def base(profile: Profile) -> Path:
    """The root filesystem of a bare host."""

    def build(out: Path) -> None:
        say(f"building a Debian {profile.release} root filesystem")
        options = [f"--keyring={KEYRING}", f"--include={BASE_PACKAGES}"]
        options += [f"--dpkgopt=path-exclude={pattern}" for pattern in SKIPPED]
        # In a mount namespace of its own, so that an interrupted build leaves nothing mounted.
        bootstrap = ["unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=apt"]
        run(*bootstrap, *options, profile.suite, out, *_machine_mirror())
        for key in out.glob("etc/ssh/ssh_host_*"):
            key.unlink()

    return cached(f"base-{profile.suite}", [BASE_PACKAGES], build)


def _download(root: Path, packages: str, out: Path, whole: bool = False) -> None:
    """Fetch the packages, and whatever else `root` would need to install them; or a host with nothing."""
    with tempfile.TemporaryDirectory() as name:
        apt = Path(name)
        for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists", "var/cache/apt"):
            (apt / folder).mkdir(parents=True)
        copy(root / "etc/apt/sources.list", apt / "etc/apt/sources.list")
        copy(root / "var/lib/dpkg/status", apt / "var/lib/dpkg/status")
        settings = {
            "Dir": apt,
            "Dir::Cache::archives": out,
            "Dir::Etc::trusted": KEYRING,
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
        }
        write(apt / "apt.conf", "".join(f'{key} "{value}";\n' for key, value in settings.items()))
        env = {"APT_CONFIG": str(apt / "apt.conf")}
        run("apt-get", "update", "--error-on=any", env=env)
        run("apt-get", "install", "--yes", "--download-only", "--reinstall", *packages.split(), env=env)
        if whole:
            write(apt / "var/lib/dpkg/status", "")
            run("apt-get", "install", "--yes", "--download-only", *packages.split(), env=env)


def mirror_packages(profile: Profile) -> Path:
    """A folder of the .deb files that hosts can install."""
    root = base(profile)
    packages = f"{MIRROR_PACKAGES} {profile.docker_packages}"
    packages += f" {RDMA_PACKAGES}" if profile.training else ""

    def build(out: Path) -> None:
        say(f"downloading Debian {profile.release} packages for the mirror")
        _download(root, packages, out, whole=True)

    return cached(f"debs-{profile.suite}", [root, packages, "whole"], build)


def tools(profile: Profile) -> Path:
    """The base with more packages unpacked, not installed. Their .deb files stay in /debs."""
    root = base(profile)
    packages = f"{TOOL_PACKAGES} {profile.docker_packages}"

    def build(out: Path) -> None:
        say(f"downloading Debian {profile.release} packages for the images")
        run("cp", "-a", f"{root}/.", out)
        (out / "debs").mkdir()
        _download(root, packages, out / "debs")
        archive = out / "data.tar"
        for deb in out.glob("debs/*.deb"):
            run("sh", "-c", 'dpkg-deb --fsys-tarfile "$1" >"$2"', "-", deb, archive)
            run("tar", "-xf", archive, "--keep-directory-symlink", "-C", out)
        remove(archive)

    return cached(f"tools-{profile.suite}", [root, packages], build)
