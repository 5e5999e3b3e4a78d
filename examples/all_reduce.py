#!/usr/bin/env python3
"""A checked all-reduce between all ranks. Start it with torchrun, as the other examples do."""

import argparse
import os
import sys

import torch
import torch.distributed as dist


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="try the launch alone, without NCCL")
    on_cpu = parser.parse_args().cpu
    if not on_cpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("gloo" if on_cpu else "nccl")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    pattern = torch.arange(1 << 22, device="cpu" if on_cpu else "cuda")
    values = pattern * (rank + 1)
    dist.all_reduce(values)
    wrong = int((values != pattern * (ranks * (ranks + 1) // 2)).sum())
    print(f"rank {rank} of {ranks}: {wrong} wrong values")
    dist.destroy_process_group()
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
