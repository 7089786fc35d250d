"""The description of the running lab."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from .gpus import MODELS
from .paths import HOSTS, STATE
from .profiles import PROFILES
from .util import LabError, write

GATEWAY = "192.0.2.1"
CLOUD_ADDRESS = "192.0.2.2"
PREFIX_LENGTH = 24
MAX_MASTERS = 9
MAX_GPU_HOSTS = 200

_FILE = STATE / "lab.json"

# The fields of a host that an option of `up` switches on.
SWITCHES = {
    "nouveau": "nouveau holds its cards",
    "swap": "it has swap in its fstab",
    "nvswitch": "its cards are joined by NVSwitches",
    "secure_boot": "its kernel rejects unsigned modules",
    "new_kernel": "only the newest driver branch builds for its kernel",
    "slow_build": "its driver takes a minute to build",
    "firewalld": "firewalld is on, and admits only SSH",
    "ufw": "ufw is on, and admits only SSH",
    "debian": "it stays Debian in the rpm profile",
    "ubuntu": "it poses as Ubuntu Server 24.04",
    "stock_debian": "it has Debian's real kernel package and archive",
    "qemu": "it runs Debian's kernel under QEMU",
}


@dataclass(frozen=True)
class Host:
    name: str
    number: int
    role: str  # master, node or spare
    gpus: int
    model: str = "T4"
    nouveau: bool = False
    swap: bool = False
    nvswitch: bool = False
    secure_boot: bool = False
    new_kernel: bool = False
    slow_build: bool = False
    firewalld: bool = False
    ufw: bool = False
    debian: bool = True
    ubuntu: bool = False
    stock_debian: bool = False
    qemu: bool = False

    @property
    def address(self) -> str:
        return f"{GATEWAY.rpartition('.')[0]}.{self.number}"

    @property
    def mac(self) -> str:
        return f"02:6c:61:62:00:{self.number:02x}"

    @property
    def folder(self) -> Path:
        return HOSTS / self.name


@dataclass(frozen=True)
class Lab:
    profile: str
    bases: dict[str, str]
    kubectl: str
    hosts: list[Host]

    def host(self, name: str) -> Host:
        for host in self.hosts:
            if host.name == name:
                return host
        raise LabError(f"no host {name}; there are {', '.join(host.name for host in self.hosts)}")

    def base(self, host: Host) -> Path:
        """The root filesystem that the host's disk starts from."""
        return Path(self.bases[host.name])

    def save(self) -> None:
        write(_FILE, json.dumps(asdict(self), indent=2) + "\n")


def load() -> Lab:
    if not _FILE.exists():
        raise LabError("the lab is down; start it with scripts/lab up")
    fields = json.loads(_FILE.read_text())
    fields["hosts"] = [Host(**host) for host in fields["hosts"]]
    return Lab(**fields)


def option(switch: str) -> str:
    return f"--{switch.replace('_', '-')}"


def _check(host: Host) -> None:
    if host.model not in MODELS:
        raise LabError(f"--gpu: no model {host.model}; there are {', '.join(MODELS)}")
    if not host.gpus and (host.nouveau or host.nvswitch):
        raise LabError(f"{'--nouveau' if host.nouveau else '--nvswitch'}: no GPU host {host.name}")
    if host.nvswitch and not MODELS[host.model].switch:
        raise LabError(f"--nvswitch: no such board holds a {host.model}; add --gpu {host.name}=A100")
    if host.ufw and not host.debian:
        raise LabError(f"--ufw: Rocky Linux has none; add --debian {host.name}")
    if host.ubuntu and (host.stock_debian or host.qemu):
        raise LabError(f"--ubuntu: {host.name} cannot have Debian's own kernel too")
    if host.firewalld and host.ufw:
        raise LabError(f"{host.name} can have --firewalld or --ufw, not both")


def plan_hosts(
    profile: str,
    masters: int,
    nodes: int,
    spares: int,
    models: Mapping[str, str],
    switches: Mapping[str, list[str]],
) -> list[Host]:
    """`models` is by host name, and `switches` names the hosts that have each."""
    if not 1 <= masters <= MAX_MASTERS or min(nodes, spares) < 0 or nodes + spares > MAX_GPU_HOSTS:
        raise LabError(f"a lab has 1 to {MAX_MASTERS} masters and 0 to {MAX_GPU_HOSTS} GPU hosts")
    rows = [(f"m{n}", 10 + n, "master", 0) for n in range(1, masters + 1)]
    rows += [(f"g{n}", 20 + n, "node" if n <= nodes else "spare", 2) for n in range(1, nodes + spares + 1)]
    hosts = []
    for name, number, role, gpus in rows:
        on = {switch: name in names for switch, names in switches.items()}
        on["debian"] |= on["ubuntu"] or not PROFILES[profile].rpm_drivers
        hosts.append(Host(name, number, role, gpus, models.get(name, Host.model), **on))
    if unknown := models.keys() - {host.name for host in hosts if host.gpus}:
        raise LabError(f"--gpu: no GPU host {min(unknown)}")
    for switch, names in switches.items():
        if unknown := set(names) - {host.name for host in hosts}:
            raise LabError(f"{option(switch)}: no host {min(unknown)}")
    for host in hosts:
        _check(host)
    return hosts
