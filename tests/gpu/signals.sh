# shellcheck shell=bash
# The check `signals` of check-gpu: real kernels use NCCL's device API through weft, in each way in
# which a signal can reach the GPU. The network is the machine's EFA cards, or else the software EFA.

SIGNAL_WAYS=(dmabuf gdrcopy loopback)
SIGNAL_SECONDS=${SIGNAL_SECONDS:-10}

# build_signals NVCC: for the release that will run it. NVIDIA's wheels keep the CUDA runtime where
# nvcc does not look.
build_signals() {
	"$1" -std=c++17 --expt-relaxed-constexpr "-arch=${CUDA_ARCH:-native}" -o "$LOGS/signals" \
		"-I${NCCL_LIBRARY%/lib*/libnccl.so.2}/include" "$BUNDLE/signals.cu" \
		"-L${1%/*}/../lib" "-L${NCCL_LIBRARY%/*}" -l:libnccl.so.2
}

# on_gpu_network LOGS COMMAND...
on_gpu_network() {
	if has_efa_card; then
		all_reduce_through_weft "$1" "$NCCL_LIBRARY" "${@:2}"
	else
		PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$NCCL_LIBRARY on_softefa "$@"
	fi
}

# Prints why weft doctor finds that WEFT_SIGNALS does not work, and fails if it says no such thing.
way_obstacle() {
	local SOFTEFA_COMMAND=() report
	has_efa_card || softefa_command /dev/null
	report=$("${SOFTEFA_COMMAND[@]}" "$BUNDLE/bin/weft" doctor 2>&1)
	[[ $report =~ $'\n'"  Not by $WEFT_SIGNALS: "([^$'\n']*) ]] && echo "${BASH_REMATCH[1]}"
}

# A window that could not be mapped would give right results too, by loopback.
ping_pong() {
	local run=$LOGS/signals-$WEFT_SIGNALS ways
	JOB_LIMIT=$((600 + SIGNAL_SECONDS)) \
		on_gpu_network "$run" "$LOGS/signals" ping-pong "$SIGNAL_SECONDS" || return
	ways=$(search_logs "$run" '(reach the GPU|its signals go) by [a-z]+')
	[[ $ways == "reach the GPU by $WEFT_SIGNALS" ]] && return
	echo "# weft's log does not show that all signals went by $WEFT_SIGNALS: ${ways:-no way is named}"
	return 1
}

# Between hosts, NCCL's symmetric kernels are those that use one-sided operations.
symmetric_kernels() {
	search_logs "$LOGS/signals-collectives-$1" '\[Symmetric\]: .* Kernel \w+' | sed 's/.* //' | sort -u
}

collectives() {
	local kernel
	on_gpu_network "$LOGS/signals-collectives-$WEFT_RMA" \
		env NCCL_DEBUG_SUBSYS=INIT,NET,TUNING "$LOGS/signals" collectives || return
	for kernel in $(symmetric_kernels "$WEFT_RMA"); do
		echo "# NCCL used one-sided operations in $kernel"
	done
}

# With one-sided operations on offer, NCCL may run its own collectives on them. If it does not,
# right values say nothing about that path.
check_collectives() {
	WEFT_RMA=0 shown step "signals collectives, WEFT_RMA=0" collectives
	WEFT_RMA=1 shown step "signals collectives, WEFT_RMA=1" collectives || return
	[[ $(symmetric_kernels 1) ]] ||
		skip "signals collectives on one-sided operations" "NCCL kept its usual kernels"
}

check_signals() {
	local nvcc way obstacle
	[[ $SIGNAL_SECONDS =~ ^[1-9][0-9]{0,5}$ ]] ||
		{ record failed "signals: SIGNAL_SECONDS must be a number from 1 to 999999" && return; }
	has_efa_card || softefa_or_skip signals || return
	nvcc=$(find_nvcc) ||
		{ skip signals "found no nvcc that suits the driver; set CUDA_HOME" && return; }
	NCCL_LIBRARY=$(NCCL_HOME=${DEVICE_API_NCCL_HOME:-${NCCL_HOME:-}} find_nccl nccl_has_va_signals) ||
		{ skip signals "found no NCCL from 2.29.7 on with its headers; set NCCL_HOME" && return; }
	step "signals build" build_signals "$nvcc" || return

	for way in "${SIGNAL_WAYS[@]}"; do
		if obstacle=$(WEFT_SIGNALS=$way way_obstacle); then
			skip "signals $way" "$obstacle"
		else
			WEFT_SIGNALS=$way shown step "signals $way" ping_pong
		fi
	done
	check_collectives
}
