#!/usr/bin/env python3
"""Trains a small model with DistributedDataParallel, and compares the losses of two such runs."""

from __future__ import annotations

import argparse
import json
import math
import os
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

RANKS = 2
STEPS = 30
BATCH = 64
FEATURES = 256
WIDTH = 1024  # Gives 5 MB of gradients a step, which is enough to be striped.

# With two ranks the order of a sum cannot matter, and the kernels are deterministic.
RELATIVE_TOLERANCE = 1e-6


def select_device(rank: int, backend: str) -> torch.device:
    if backend == "gloo":
        return torch.device("cpu")
    device = torch.device("cuda", rank % torch.cuda.device_count())
    torch.cuda.set_device(device)
    return device


def build_model(rank: int, device: torch.device) -> torch.nn.Module:
    torch.manual_seed(rank)  # The replicas start equal only if DDP's broadcast arrives.
    layers = torch.nn.Sequential(
        torch.nn.Linear(FEATURES, WIDTH),
        torch.nn.ReLU(),
        torch.nn.Linear(WIDTH, WIDTH),
        torch.nn.ReLU(),
        torch.nn.Linear(WIDTH, 1),
    )
    return torch.nn.parallel.DistributedDataParallel(layers.to(device), bucket_cap_mb=1)


def fit(model: torch.nn.Module, device: torch.device) -> list[float]:
    """Returns each step's loss, averaged over the ranks. Every rank draws data of its own."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0.0005)
    losses = []
    for _ in range(STEPS):
        inputs = torch.randn(BATCH, FEATURES).to(device)
        targets = inputs[:, :4].sum(dim=1, keepdim=True)
        loss = torch.nn.functional.mse_loss(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total = loss.detach().clone()
        dist.all_reduce(total)
        losses.append(total.item() / RANKS)
    return losses


def replicas_agree(model: torch.nn.Module) -> bool:
    mine = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    replicas = [torch.empty_like(mine) for _ in range(RANKS)]
    dist.all_gather(replicas, mine)
    return all(torch.equal(mine, replica) for replica in replicas)


def run_rank(rank: int, backend: str, meeting_point: Path, output: Path) -> None:
    # Ranks that NCCL takes for separate hosts use the network, and may share a GPU.
    os.environ["NCCL_HOSTID"] = f"rank{rank}"
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # cuBLAS is deterministic only with this.
    torch.use_deterministic_algorithms(True)
    device = select_device(rank, backend)
    dist.init_process_group(
        backend,
        store=dist.FileStore(str(meeting_point), RANKS),
        rank=rank,
        world_size=RANKS,
        timeout=timedelta(minutes=5),
    )
    model = build_model(rank, device)
    losses = fit(model, device)
    if not replicas_agree(model):
        sys.exit("the ranks ended with different parameters")
    dist.destroy_process_group()
    if rank == 0:
        output.write_text(json.dumps(losses))


def train(backend: str, output: Path) -> None:
    with tempfile.TemporaryDirectory() as directory:
        torch.multiprocessing.spawn(run_rank, (backend, Path(directory, "store"), output), RANKS)


def compare(expected: list[float], actual: list[float]) -> None:
    if not len(expected) == len(actual) == STEPS:
        sys.exit(f"the runs have {len(expected)} and {len(actual)} steps, not {STEPS} each")
    for step in range(STEPS):
        if not math.isclose(expected[step], actual[step], rel_tol=RELATIVE_TOLERANCE):
            sys.exit(f"the loss of step {step} is {actual[step]}, not {expected[step]}")
    if not actual[-1] < actual[0] / 2:
        sys.exit(f"the model did not learn: its loss went from {actual[0]} to {actual[-1]}")
    print(f"in both runs the loss fell from {actual[0]:.6f} to {actual[-1]:.6f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    training = commands.add_parser("train", help="train, and write the losses as JSON")
    training.add_argument("--backend", choices=["nccl", "gloo"], default="nccl")
    training.add_argument("output", type=Path)
    comparing = commands.add_parser("compare", help="fail unless the losses match and fall")
    comparing.add_argument("losses", type=argparse.FileType(), nargs=2)
    arguments = parser.parse_args()
    if arguments.command == "train":
        train(arguments.backend, arguments.output)
    else:
        compare(*map(json.load, arguments.losses))


if __name__ == "__main__":
    main()
