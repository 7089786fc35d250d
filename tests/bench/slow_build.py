"""A first `up` while drivers take a minute to build, and each download gets 10 MB a second."""

import json

from hosts import UP, build
from measuring import Row, Runs
from rival_files import FLOOR, prepare


def run():
    prepare()
    ours, floor = Runs(), Runs()
    build(FLOOR, floor, slowly=True)
    build([*UP, "--json", "--trace", "slow-up.json"], ours, slowly=True)
    chain = json.loads(ours.output.splitlines()[-1])["slowest_chain"]
    # Otherwise something that could have overlapped with the build has held the run up.
    assert "driver-packages" in [link["step"] for link in chain]
    work = [link for link in chain if link["host"] or link["step"] == "connect"]
    ratio = ours.median * 1000 / sum(link["duration_ms"] for link in work)
    comparison = f"{ratio:.2f} x its longest chain; {ours.median / floor.median:.2f} x the floor's {floor}"
    yield Row("First `up`, with slow builds and downloads", ours, comparison, ratio <= 1.1)
