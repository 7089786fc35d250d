"""Prints the bus bandwidth of an all-reduce, as nccl-tests defines it."""

import os
import statistics
import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist

sys.tracebacklimit = 0  # the last lines go into the report
backend = sys.argv[1]
device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if backend == "nccl" else torch.device("cpu")
if backend == "nccl":
    torch.cuda.set_device(device)
dist.init_process_group(backend, timeout=timedelta(seconds=100))
ranks = dist.get_world_size()
size = 1 << 30 if backend == "nccl" else 1 << 24
data = torch.ones(size // 4, device=device)
dist.all_reduce(data)
if not bool((data == ranks).all()):
    sys.exit("the sum is wrong")

# Every rank gets the slowest one's times, so all stop together.
times: list[float] = []
while ranks > 1 and (len(times) < 3 or sum(times) < 3):
    data.fill_(1).sum().item()
    began = time.monotonic()
    dist.all_reduce(data)
    data[0].item()
    taken = torch.tensor([time.monotonic() - began], device=device)
    dist.all_reduce(taken, dist.ReduceOp.MAX)
    times.append(taken.item())
if times and dist.get_rank() == 0:
    print("bus bandwidth:", size / statistics.median(times) * 2 * (ranks - 1) / ranks / 1e9, "GB/s")
dist.destroy_process_group()
