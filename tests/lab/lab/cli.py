"""The command line."""

import argparse
import os
import sys
from pathlib import Path

from . import lifecycle, machine, state
from .cloud import server as cloud
from .containers import conformance
from .gpus import MODELS
from .hosts import access, disk, faults, power, ubuntu, workstation
from .net import isolation, network, web
from .profiles import PROFILES
from .util import LabError, say

HOST_COMMANDS = {
    action.__name__: action
    for action in (
        lifecycle.stop,
        lifecycle.start,
        lifecycle.migrate,
        lifecycle.wipe,
        lifecycle.rekey,
        lifecycle.enrol,
        lifecycle.emulate,
    )
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/lab", description="Throwaway hosts; see docs/lab.md.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    up = commands.add_parser("up", help="boot bare hosts, replacing any running lab")
    up.add_argument("--masters", type=int, default=1, metavar="N")
    up.add_argument("--gpu-nodes", type=int, default=2, metavar="N")
    up.add_argument("--spare", type=int, default=0, metavar="N", help="GPU hosts outside the inventory")
    up.add_argument("--profile", choices=PROFILES, default="default")
    up.add_argument("--cloud", action="store_true", help="the hosts stay off until a cloud's API is asked")
    up.add_argument("--gpu", action="append", default=[], metavar="HOST=MODEL", help=", ".join(MODELS))
    for switch, meaning in state.SWITCHES.items():
        up.add_argument(state.option(switch), action="append", default=[], metavar="HOST", help=meaning)
    commands.add_parser("run", help="run a command in the lab's network").add_argument("CMD")
    commands.add_parser("ssh", help="run a command on a host as root").add_argument("HOST")
    commands.add_parser("kubectl", help="run kubectl against the lab's cluster")
    commands.add_parser("conformance", help="run Kubernetes' conformance tests, with these options of ginkgo")
    desk = commands.add_parser("workstation", help="run a script on a clean Debian in the lab's network")
    desk.add_argument("release", choices=workstation.RELEASES)
    desk.add_argument("folder", type=Path, help="becomes /mnt")
    desk.add_argument("script")
    for name, action in HOST_COMMANDS.items():
        commands.add_parser(name, help=action.__doc__).add_argument("host")
    listing = commands.add_parser("disk", help="list what changed on a host's disk")
    listing.add_argument("host")
    listing.add_argument("path", nargs="*", default=["/"])
    fault = commands.add_parser("fault", help="make a GPU fail")
    fault.add_argument("host")
    fault.add_argument("kind", choices=[*faults.NUMBERED, *faults.KINDS, "clear"])
    fault.add_argument("number", type=int, nargs="?", help="of the Xid or SXid")
    fault.add_argument("--gpu", type=int, metavar="INDEX", help="0 by default; all of them for clear")
    commands.add_parser("publish", help="serve the standard input at a URL").add_argument("url")
    refuse = commands.add_parser("refuse", help="answer the next requests for a URL with errors")
    refuse.add_argument("url")
    refuse.add_argument("status", type=int, nargs="+", help="an HTTP status, or 0 for no answer")
    throttle = commands.add_parser("throttle", help="slow each download down")
    throttle.add_argument("rate", type=float, help="megabytes a second, or 0 for no limit")
    link = commands.add_parser("link", help="slow a host's network link down")
    link.add_argument("host")
    link.add_argument("rate", type=int, help="megabits a second, or 0 for no limit")
    isolate = commands.add_parser("isolate", help="leave the hosts only a proxy and private registries")
    isolate.add_argument("--only-mirrors", action="store_true", help="the proxy refuses upstream's names")
    planted = commands.add_parser("cloud", help="plant faults in the cloud, and list what it holds")
    planted.add_argument("setting", nargs="*", metavar="KEY=VALUE")
    commands.add_parser("updates", help="publish a new kernel, driver and C library for Ubuntu's hosts")
    commands.add_parser("down", help="remove the lab")
    return parser


def _manage(options: argparse.Namespace) -> None:
    if options.command == "up":
        models = dict(choice.partition("=")[::2] for choice in options.gpu)
        switches = {switch: getattr(options, switch) for switch in state.SWITCHES}
        hosts = state.plan_hosts(
            options.profile, options.masters, options.gpu_nodes, options.spare, models, switches
        )
        lifecycle.up(options.profile, hosts, options.cloud)
    elif options.command == "down":
        lifecycle.down()
    elif options.command == "fault":
        faults.inject(state.load().host(options.host), options.kind, options.number, options.gpu)
    elif options.command == "publish":
        state.load()
        web.publish(options.url, sys.stdin.buffer.read())
    elif options.command == "refuse":
        state.load()
        web.refuse(options.url, options.status)
    elif options.command == "throttle":
        state.load()
        web.throttle(options.rate)
    elif options.command == "link":
        network.limit_link(state.load().host(options.host), options.rate)
    elif options.command == "isolate":
        isolation.isolate(state.load(), options.only_mirrors)
    elif options.command == "updates":
        ubuntu.publish_updates(state.load())
    elif options.command == "cloud":
        print(cloud.control(options.setting))
    elif options.command == "disk":
        lab = state.load()
        sys.stdout.writelines(f"{line}\n" for line in disk.changes(lab, lab.host(options.host), options.path))
    else:
        lab = state.load()
        HOST_COMMANDS[options.command](lab, lab.host(options.host))


def _dispatch(argv: list[str]) -> None:
    # The first four pass their arguments on untouched; the next three are the lab's own daemons.
    match argv:
        case ["run", program, *rest] if not program.startswith("-"):
            state.load()
            access.command([program, *rest])
        case ["ssh", name, *rest] if not name.startswith("-"):
            access.ssh(state.load().host(name), rest)
        case ["kubectl", *rest]:
            access.kubectl(state.load(), rest)
        case ["conformance", *rest]:
            conformance.start(state.load(), rest)
        case ["serve", certificates]:
            network.serve(state.load(), Path(certificates))
        case ["serve-cloud", certificates]:
            cloud.serve(state.load(), Path(certificates))
        case ["supervise", name]:
            lab = state.load()
            power.supervise(lab, lab.host(name))
        case _:
            options = _parser().parse_args(argv)
            os.umask(0o022)
            if options.command == "workstation":
                state.load()
                workstation.enter(options.release, options.folder, options.script)
            with machine.exclusive():
                _manage(options)


def main(argv: list[str]) -> int:
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    try:
        _dispatch(argv)
    except BrokenPipeError:
        return 141
    except (LabError, OSError) as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
