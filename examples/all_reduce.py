#!/usr/bin/env python3
"""A checked all-reduce between all ranks. Start it with torchrun, as the other examples do."""

import os
import sys

import torch
import torch.distributed as dist


def main() -> int:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    pattern = torch.arange(1 << 22, device="cuda")
    values = pattern * (rank + 1)
    dist.all_reduce(values)
    wrong = int((values != pattern * (ranks * (ranks + 1) // 2)).sum())
    print(f"rank {rank} of {ranks}: {wrong} wrong values")
    dist.destroy_process_group()
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
