# shellcheck shell=bash
# The cluster check of check-gpu: nccl-tests on two hosts, through weft and through the plugin that
# is installed there. It reaches the hosts only through Open MPI's mpirun, which nccl-tests needs.

COLLECTIVES=(all_reduce all_gather reduce_scatter alltoall sendrecv)
SWEEP=(-b 8 -e 4G -f 4 -g 1 -c 1)

# launch SLOTS HOSTS COMMAND...: runs so many copies on each host of the comma-separated list, with
# the caller's settings.
launch() {
	local name names mpirun settings=()
	read -ra mpirun <<<"${MPIRUN:-mpirun}"
	IFS=, read -ra names <<<"$2"
	for name in $(compgen -e); do
		[[ ! $name =~ ^((FI|NCCL|OFI_NCCL|WEFT)_.*|LD_LIBRARY_PATH)$ ]] ||
			settings+=("$name=${!name}")
	done
	limited "${mpirun[@]}" -np $(($1 * ${#names[@]})) -N "$1" --host "${2//,/:$1,}:$1" \
		--bind-to none env "${settings[@]}" "${@:3}" </dev/null
}

# on_host HOST FUNCTION [ARGUMENT...]: runs a function of this file or of locate.sh there.
on_host() {
	# shellcheck disable=SC2016 # For the other shell.
	launch 1 "$1" bash -c 'BUNDLE=$0; source "$0/scripts/locate.sh" &&
		source "$0/scripts/cluster.sh" && "$@"' "$BUNDLE" "${@:2}"
}

# On a host

describe_host() {
	local command weft=$BUNDLE/bin/weft
	export LD_LIBRARY_PATH=$BUNDLE/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
	uname -srm
	nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null | uniq -c
	env | grep -E '^(FI|NCCL|OFI_NCCL|WEFT)_' | sort
	for command in topo info; do
		echo "\$ weft $command"
		"$weft" "$command" || return
	done
	# Its findings explain the figures, which are wanted all the same.
	echo "\$ weft doctor"
	env -u NCCL_TUNER_PLUGIN NCCL_NET_PLUGIN=weft NCCL_NET=weft "$weft" doctor || true
}

count_gpus() {
	nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU '
}

# Prints the file that a job would load without weft. weft's own stand-ins for it do not count.
find_installed_plugin() {
	local name directory directories
	IFS=: read -ra directories <<<"${LD_LIBRARY_PATH:-}"
	mapfile -t -O ${#directories[@]} directories < <(PATH=$PATH:/sbin ldconfig -p |
		sed -n 's|.* => \(.*\)/libnccl-net[^/]*$|\1|p')
	for directory in "${directories[@]}" \
		/opt/{amazon/{,aws-}ofi-nccl,aws-ofi-nccl{,/install}}/lib{,64,/"$HOSTTYPE"-linux-gnu}; do
		for name in "$directory"/libnccl-net{-ofi,-aws-ofi,}.so; do
			[[ -r $name ]] && ! grep -q libnccl-net-weft.so "$name" && echo "$name" && return
		done
	done
	return 1
}

# Here

has_this_bundle() {
	local plugin=$BUNDLE/lib/libnccl-net-weft.so sum
	sum=$(cksum "$plugin")
	[[ $(launch 1 "$1" cksum "$plugin") == "$sum" ]] && return
	echo "mpirun did not find this bundle on $1. If mpirun itself failed, MPIRUN can name it with"
	echo "options. Otherwise share $BUNDLE, or copy it to the same path there and run its check-gpu."
	return 1
}

survey() {
	has_this_bundle "$1" && on_host "$1" describe_host
}

find_nccl_tests() {
	local program
	program=$(PATH=${NCCL_TESTS_HOME:+$NCCL_TESTS_HOME:$NCCL_TESTS_HOME/build:}$PATH:/opt/nccl-tests/build \
		type -P all_reduce_perf) && readlink -f "${program%/*}"
}

# took_network weft|other LOG: whether all connections between the hosts went through such a network.
# Those within a host rightly take NVLink or shared memory.
took_network() {
	local networks
	networks=$(search_logs "$2" 'via NET/[^/]*' | sed 's|^via NET/||')
	echo "# Between the hosts, NCCL used: ${networks:-no network}"
	case $1:$networks in
	weft:weft) return ;;
	weft:* | other: | other:weft | other:Socket | other:IB | other:*$'\n'*) return 1 ;;
	esac
}

# sweep weft|other COLLECTIVE: NCCL logs to standard error, so that it cannot cut into the table.
sweep() {
	local table=$LOGS/$1-$2.table log=$LOGS/$1-$2.nccl status=0 plugin name
	if [[ $1 == weft ]]; then
		plugin=(-u NCCL_TUNER_PLUGIN NCCL_NET_PLUGIN=weft NCCL_NET=weft
			"LD_LIBRARY_PATH=$BUNDLE/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
	else
		name=${AGAINST##*/libnccl-net} name=${name%.so}
		plugin=(-u NCCL_NET -u NCCL_NET_PLUGIN ${name:+"NCCL_NET_PLUGIN=${name#-}"}
			"LD_LIBRARY_PATH=${AGAINST%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
	fi
	launch "$GPUS" "${HOSTS[0]},${HOSTS[1]}" env "${plugin[@]}" NCCL_MNNVL_ENABLE=0 \
		NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET NCCL_DEBUG_FILE=/dev/stderr \
		"$NCCL_TESTS/$2_perf" "${SWEEP[@]}" 2>&1 >"$table" | cat >"$log" || status=$?
	cat "$table"
	search_logs "$log" 'NCCL version [^ ]*|Initializing aws-ofi-nccl [^ ]*' | sed 's/^/# /'
	took_network "$1" "$log" && ((status == 0)) &&
		grep -qE '^# Out of bounds values *: 0 OK' "$table" && return
	grep -v 'NCCL INFO' "$log" | awk 'NF && !seen[$0]++' | head -n 20
	echo "# That run failed, had wrong values, or took another network. NCCL's log is $log"
	return 1
}

# The two take turns, so that a change in the network's load touches both alike.
compare_plugins() {
	local collective compared=()
	for collective in "${COLLECTIVES[@]}"; do
		if [[ ! -x $NCCL_TESTS/${collective}_perf ]]; then
			skip "cluster $collective" "$NCCL_TESTS has no ${collective}_perf"
			continue
		fi
		shown step "cluster $collective weft" sweep weft "$collective" && [[ $AGAINST ]] &&
			shown step "cluster $collective other" sweep other "$collective" &&
			compared+=("$collective")
	done
	for collective in "${compared[@]}"; do
		printf '\n%s on 2 x %s GPUs, out of place. The other plugin is %s\n' \
			"$collective" "$GPUS" "$AGAINST"
		awk -f "$BUNDLE/scripts/compare.awk" "$LOGS"/{weft,other}-"$collective".table
	done
}

check_cluster() {
	local host
	for host in "${HOSTS[@]}"; do
		shown step "cluster host $host" survey "$host" || return
	done
	NCCL_TESTS=$(find_nccl_tests) ||
		{ skip cluster "found no nccl-tests; set NCCL_TESTS_HOME to one built with MPI=1" && return; }
	GPUS=${GPUS_PER_HOST:-$(on_host "${HOSTS[0]}" count_gpus)}
	[[ $GPUS =~ ^[1-9][0-9]?$ ]] ||
		{ record failed "cluster: '$GPUS' GPUs on each host; set GPUS_PER_HOST" && return; }
	[[ $AGAINST ]] || AGAINST=$(on_host "${HOSTS[0]}" find_installed_plugin 2>/dev/null) ||
		{ AGAINST='' && skip "cluster comparison" "found no other plugin; name one with --against"; }
	compare_plugins
}
