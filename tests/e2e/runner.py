"""Finds, runs and counts the tests."""

import argparse
import importlib
import re
import subprocess
import time
import traceback
from collections import Counter
from pathlib import Path

from harness import GKUBE, SCENARIOS, SUITES, Lab

# The files in scenarios/*/, in the order in which they run, as far as they share a cluster.
MODULES = """
    bare first_up isolation secrets doctor repair settings jobs reports status health lock plugin addons
    adoption ansible membership chaos release backup field_faults identity networks interruptions logins
    mixed_fleet drivers ubuntu disks sharing runtimes closed_site upgrade maintenance masters bundle
    charts metrics storage api_server gpu_operator members queues dra acceptance rdma
    real_parts cloud_api cloud_cluster ci_script shipping down shipped simulated_faults daily_use
    conformance
"""


def run_unit_tests(program, counts):
    done = subprocess.run([program], capture_output=True, text=True, errors="replace", check=False)
    output = done.stdout + done.stderr
    started = len(re.findall(r"^\[ RUN      \]", output, re.MULTILINE))
    passed = len(re.findall(r"^\[       OK \]", output, re.MULTILINE))
    skipped = len(set(re.findall(r"^\[  SKIPPED \] (\w+)$", output, re.MULTILINE)))
    failed = max(started - passed - skipped, int(done.returncode != 0 or started == 0))
    counts.update(passed=passed, failed=failed, skipped=skipped)
    print(f"{'FAILED' if failed else 'ok':6} {Path(program).name} ({passed} of {started})")
    if failed:
        print(output)


def run_scenario(scenario, lab, counts):
    began = time.monotonic()
    try:
        scenario.run(lab)
        verdict = "ok"
    except Exception:
        verdict = "FAILED"
        print(lab.transcript(), traceback.format_exc(), sep="\n")
        lab.spoil()
    counts["passed" if verdict == "ok" else "failed"] += 1
    print(f"{verdict:6} {scenario.name} ({time.monotonic() - began:.0f} s)", flush=True)


def check_every_command_ran(lab, counts):
    listed = set(re.findall(r"^  ([a-z][a-z-]+)  ", lab.run(GKUBE, "help").stdout, re.MULTILINE))
    missing = sorted(listed - lab.succeeded)
    passed = "up" in listed and not missing
    counts["passed" if passed else "failed"] += 1
    print(f"{'ok' if passed else 'FAILED':6} every command has succeeded in a scenario", *missing)


def chosen_scenarios(only, suites):
    files = list(Path(__file__).parent.glob("scenarios/*/*.py"))
    assert sorted(f.stem for f in files) == sorted(MODULES.split()), "MODULES must name each file once"
    for file in sorted(files, key=lambda f: MODULES.split().index(f.stem)):
        importlib.import_module(f"scenarios.{file.parent.name}.{file.stem}")
    if only:
        chosen = [s for s in SCENARIOS if set(only.split(",")) & {s.name, s.function.__name__, s.module}]
    else:
        chosen = [s for s in SCENARIOS if s.suite in suites]
    # Scenarios that can share a cluster run together, and those that spoil it run last.
    return sorted(chosen, key=lambda s: (s.profile or "~", s.spoils))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", help="scenarios or their files, by name, joined by commas")
    parser.add_argument("--suite", action="append", choices=SUITES, help="can be repeated; quick by default")
    parser.add_argument("--no-scenarios", action="store_true")
    parser.add_argument("--keep-lab", action="store_true", help="stop at a failure, and leave the lab up")
    parser.add_argument("--reuse", metavar="PROFILE", help="start from the cluster that --keep-lab left")
    parser.add_argument("programs", nargs="*")
    arguments = parser.parse_args()

    suites = arguments.suite or ["quick"]
    scenarios = [] if arguments.no_scenarios else chosen_scenarios(arguments.only, suites)
    if not scenarios and not arguments.programs:
        parser.error(f"no such test; the scenarios are {', '.join(s.name for s in SCENARIOS)}")

    counts = Counter()
    for program in arguments.programs:
        run_unit_tests(program, counts)

    lab = Lab()
    if arguments.reuse:
        lab.adopt(arguments.reuse)
    try:
        for scenario in scenarios:
            run_scenario(scenario, lab, counts)
            if counts["failed"] and arguments.keep_lab:
                break
    finally:
        if scenarios and not arguments.keep_lab:
            lab.control("down")
    if {"quick", "ci"} <= set(suites) and not arguments.only:
        check_every_command_ran(lab, counts)

    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    # A developer's machine may lack what a test needs, such as root. CI's may not.
    return 1 if counts["failed"] or (counts["skipped"] and "ci" in suites) else 0
