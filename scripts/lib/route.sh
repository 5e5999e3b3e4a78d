# shellcheck shell=bash
# Runs NCCL's ranks on this machine so that they talk through a network, and shows which one they
# took. NCCL has no call that names it, so this reads its logs.

# over_network NETWORK LOGS COMMAND...: NETWORK is weft or Socket; LOGS is a directory to fill.
# Fails if the command does, or if any connection went another way.
over_network() {
	local network=$1 logs=$2 plugin=weft status=0
	shift 2
	[[ $network == weft ]] || plugin=none
	rm -rf "$logs" && mkdir -p "$logs" || return
	NCCL_NET=$network NCCL_NET_PLUGIN=$plugin NCCL_SOCKET_IFNAME=lo NCCL_RAS_ENABLE=0 \
		NCCL_MNNVL_ENABLE=0 NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET \
		NCCL_DEBUG_FILE=$logs/nccl.%p.log timeout --foreground "${JOB_LIMIT:-600}" "$@" ||
		status=$?
	report_route "$network" "$logs" && ((status == 0)) && return
	search_logs "$logs" 'NCCL WARN .*' | sed 's/^/# /'
	echo "# NCCL's logs are in $logs"
	return 1
}

search_logs() {
	grep -rhoE "$2" "$1" | sort -u
}

report_route() {
	local routes
	routes=$(search_logs "$2" 'via (NET|P2P|SHM)/[^ ]*')
	search_logs "$2" 'NET/weft: device [0-9]+ .*provider.*' | sed 's/^/# /'
	[[ -z $routes ]] || echo "# NCCL connected ${routes//$'\n'/, }"
	[[ $routes ]] && ! grep -qv "^via NET/$1/" <<<"$routes" && return
	echo "# NCCL did not make all its connections through $1"
	return 1
}

# all_reduce_through_weft LOGS LIBNCCL COMMAND...: the command runs tests/gpu/all-reduce. NCCL is
# preloaded, which selects the release, and lets the CPU stand-in for CUDA find it at start-up.
all_reduce_through_weft() {
	over_network weft "$1" env "LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$2" "${@:3}"
}
