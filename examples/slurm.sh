#!/bin/sh
# From this directory, on a file system that the nodes share, with weft on the PATH:
#   sbatch slurm.sh all_reduce.py
#SBATCH --job-name=weft
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --gpus-per-node=8
# The login node's limit on locked memory is often too low for registered buffers.
#SBATCH --propagate=NONE
set -eu

first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)

# A node with no usable NIC ends the job here, with the reason.
srun --label weft info

# shellcheck disable=SC2016 # Each node has its own SLURM_NODEID.
srun --kill-on-bad-exit sh -c \
	'exec sh torchrun.sh "$0" "$SLURM_JOB_NUM_NODES" "$SLURM_NODEID" "$@"' "$first" "$@"
