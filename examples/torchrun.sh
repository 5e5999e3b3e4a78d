#!/bin/sh
# Run this on each host, with weft on the PATH, as it is after `pip install`:
#   sh torchrun.sh FIRST_HOST NUMBER_OF_HOSTS THIS_HOSTS_NUMBER PROGRAM [ARGUMENT...]
#   sh torchrun.sh gpu-a 2 0 all_reduce.py       # on gpu-a; on gpu-b, 1 in place of 0
set -eu
[ $# -ge 4 ] || { sed -n '2,4s/^# //p' "$0" >&2 && exit 2; }
first=$1 hosts=$2 number=$3
shift 3

exec weft run -- torchrun --nnodes "$hosts" --node-rank "$number" \
	--nproc-per-node "${RANKS_PER_HOST:-gpu}" \
	--master-addr "$first" --master-port "${MASTER_PORT:-29500}" "$@"
