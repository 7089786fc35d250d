"""Stand-ins for dcgmi and nccl-tests. They compute nothing: their figures follow from the GPUs' faults."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

GFLOPS, PCIE = 4200.0, 12.4


class Gpu(NamedTuple):
    speed: float
    link: float
    has_errors: bool


def gpus() -> list[Gpu]:
    fields = "clocks_event_reasons.hw_thermal_slowdown,pcie.link.width.current,"
    fields += "ecc.errors.uncorrected.aggregate.total"
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    rows = [line.split(", ") for line in subprocess.check_output(command, text=True).splitlines()]
    return [Gpu(0.6 if hot == "Active" else 1, int(width) / 16, errors != "0") for hot, width, errors in rows]


def result(test: str, index: int, gpu: Gpu) -> dict[str, object]:
    info = {
        "pcie": [f"{way} bandwidth:\t\t{PCIE * gpu.link:.2f} GB/s" for way in ("GPU to Host", "Host to GPU")],
        "diagnostic": [
            f"GPU {index} calculated at approximately {GFLOPS * gpu.speed:.2f} gigaflops during this test"
        ],
    }
    entry = {"entity_group": "GPU", "entity_id": index, "status": "Pass", "info": info.get(test, [])}
    if test == "memory" and gpu.has_errors:
        entry |= {"status": "Fail", "warnings": [{"warning": f"<b>uncorrectable</b> errors on GPU {index}"}]}
    return entry


def dcgmi() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("command", choices=["diag"])
    parser.add_argument("--run", required=True)
    parser.add_argument("--parameters")
    parser.add_argument("--json", action="store_true", required=True)
    names = parser.parse_args(sys.argv[2:]).run.split(",")
    if not Path("/tmp/nv-hostengine").exists():
        print(json.dumps({"DCGM Diagnostic": {"runtime_error": "Host engine connection invalid"}}))
        sys.exit(1)
    found = gpus()
    tests = [{"name": name, "results": [result(name, *each) for each in enumerate(found)]} for name in names]
    print(json.dumps({"DCGM Diagnostic": {"test_categories": [{"tests": tests}]}}, indent=1))
    sys.exit(226 if any(gpu.has_errors for gpu in found) else 0)


def all_reduce_perf() -> None:
    parser = argparse.ArgumentParser()
    for letter in "begc":
        parser.add_argument(f"-{letter}", required=True)
    options, found = parser.parse_args(sys.argv[2:]), gpus()
    if int(options.g) > len(found):
        sys.exit("Test CUDA failure: invalid device ordinal")
    size, figure = int(options.e.removesuffix("M")) << 20, 0.8 * PCIE * min(gpu.link for gpu in found)
    print("#  size  count  type  redop  root", "  time  algbw  busbw  #wrong" * 2)
    print(f"  {size}  {size // 4}  float  sum  -1", f"  1000  {figure:.2f}  {figure:.2f}  0" * 2)
    print("# Out of bounds values : 0 OK")


if __name__ == "__main__":
    {"dcgmi": dcgmi, "all_reduce_perf_mpi": all_reduce_perf}[sys.argv[1]]()
