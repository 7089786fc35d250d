"""What a command costs before it does anything."""

import subprocess

from measuring import GKUBE, Row, alternate

LIMIT = 0.020


def run():
    starter = GKUBE.with_name("starter.yml")
    subprocess.run([GKUBE, "init", "-q", "--force", starter, "192.0.2.10", "192.0.2.[21:22]"], check=True)
    commands = {"--version": ["--version"], "validate": ["validate", starter]}
    nothing, *all_runs = alternate(["true"], *([GKUBE, *words] for words in commands.values()), rounds=51)
    for name, runs in zip(commands, all_runs, strict=True):
        yield Row(f"`{name}`", runs, f"{runs.median / nothing.median:.1f} x `true`", runs.median < LIMIT)
