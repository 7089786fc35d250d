"""The lab's network: a namespace with one bridge, held by the process that serves it."""

import socket
import threading
from pathlib import Path

from .. import linux
from ..daemon import Daemon
from ..paths import REGISTRY, SOURCE, STATE
from ..profiles import CLOUD_NAMES, SERVED_NAMES
from ..state import CLOUD_ADDRESS, GATEWAY, PREFIX_LENGTH, Host, Lab
from ..util import run, wait_for
from . import dns, web

BRIDGE = "lab0"
NETWORK = Daemon("network")
IMAGE_REGISTRY = Daemon("registry")
CLOUD = Daemon("cloud")
PROXY = Daemon("proxy")
PRIVATE_REGISTRY = Daemon("private-registry")
PLAIN_REGISTRY = Daemon("plain-registry")
READY = STATE / "network-ready"


def serve(lab: Lab, certificates: Path) -> None:
    linux.new_network()
    run("ip", "link", "set", "lo", "up")
    # A fixed MAC address, or the bridge would take one from whichever host is powered on.
    run("ip", "link", "add", BRIDGE, "address", "02:6c:61:62:00:01", "up", "type", "bridge")
    run("ip", "address", "add", f"{GATEWAY}/{PREFIX_LENGTH}", "dev", BRIDGE)
    # A router with no routes answers "unreachable" at once, where silence would mean timeouts.
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")

    for server in web.servers(certificates):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.bind((GATEWAY, 53))
    READY.touch()
    addresses = dict.fromkeys(SERVED_NAMES, GATEWAY) | dict.fromkeys(CLOUD_NAMES, CLOUD_ADDRESS)
    dns.serve(listener, addresses | {host.name: host.address for host in lab.hosts})


def start(certificates: Path, registry: Path) -> None:
    """Start the network and its services, and move this process into it."""
    NETWORK.start_lab("serve", str(certificates))
    wait_for("the network", lambda: bool(NETWORK.require()) and READY.exists())
    join()
    storage = f"REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY={REGISTRY}"
    IMAGE_REGISTRY.start("env", storage, registry, "serve", SOURCE / "registry.yml")
    wait_for(
        "the registry", lambda: bool(IMAGE_REGISTRY.require()) and listens("127.0.0.1", web.REGISTRY_PORT)
    )


def stop() -> None:
    for daemon in (PROXY, PRIVATE_REGISTRY, PLAIN_REGISTRY, IMAGE_REGISTRY, NETWORK):
        daemon.stop()


def join() -> None:
    linux.join_network(NETWORK.require())


def listens(address: str, port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.2)
        return probe.connect_ex((address, port)) == 0


def plug(host: Host, pid: int) -> None:
    peer = ["peer", "name", "eth0", "address", host.mac, "netns", str(pid)]
    run("ip", "link", "add", "name", host.name, "master", BRIDGE, "up", "type", "veth", *peer)
    run("ip", "neighbour", "flush", "to", host.address)


def unplug(host: Host) -> None:
    # The kernel may be removing the link at the same moment, along with the host's namespace.
    run("sh", "-c", 'ip link delete dev "$1" || ! ip link show dev "$1"', "-", host.name)


def limit_link(host: Host, megabits: int) -> None:
    """What the host receives. 0 removes the limit."""
    join()
    shape = (
        ("tbf", "rate", f"{megabits}mbit", "burst", "128k", "latency", "200ms") if megabits else ("pfifo",)
    )
    run("tc", "qdisc", "replace", "dev", host.name, "root", *shape)
