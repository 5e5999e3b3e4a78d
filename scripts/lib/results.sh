# shellcheck shell=bash
# Runs checks and counts their results, for the linters and for the bundle of check-gpu, which must
# work where pytest is not installed. Each result is a line of $RESULTS: a verdict (passed, failed
# or skipped), a tab, and the check's name.

TALLY=$(dirname "${BASH_SOURCE[0]}")/tally.awk
HANG_LIMIT=1200

# begin_results DIRECTORY: the logs go there. However the script ends, the totals come last.
begin_results() {
	LOGS=$1 RESULTS=$1/results
	rm -rf "$LOGS" && mkdir -p "$LOGS" && : >"$RESULTS" || exit
	trap 'end_results $?' EXIT
	# Or a signal would leave the status of the last command, which may be 0.
	trap 'exit 1' HUP INT TERM
}

# record VERDICT NAME: in CI nothing may be left out, so there a skip is a failure.
record() {
	if [[ $1 == skipped && ${CI:-} == true ]]; then
		set -- failed "$2 (CI allows no skip)"
	fi
	printf '%s\t%s\n' "$1" "$2" >>"$RESULTS"
}

# skip NAME REASON
skip() {
	record skipped "$1: $2"
	printf '%-8s%s: %s\n' skipped "$1" "$2"
}

# step NAME COMMAND...: one test, which passes if the command succeeds.
step() {
	run_and_count status "$@"
}

# tap NAME COMMAND...: the tests of a command that prints TAP.
tap() {
	run_and_count tap "$@"
}

log_of() {
	echo "$LOGS/${1//[^[:alnum:].]/-}.log"
}

# timed COMMAND...: sets DURATION to its time on the clock and on the processors.
timed() {
	local start=$SECONDS before status=0
	count_ticks
	before=$TICKS
	"$@" || status=$?
	count_ticks
	DURATION="$((SECONDS - start)) s, $(((TICKS - before + 50) / 100)) s of CPU"
	return $status
}

# Sets TICKS to the hundredths of a second that this shell's finished children have used.
count_ticks() {
	local line fields
	read -r line </proc/self/stat
	read -ra fields <<<"${line##*) }"
	TICKS=$((fields[13] + fields[14]))
}

# Fails if any test did.
run_and_count() {
	local format=$1 name=$2 status=0 verdict test outcome=ok count=0 log
	log=$(log_of "$name")
	shift 2
	timed "$@" >"$log" 2>&1 </dev/null || status=$?
	while IFS=$'\t' read -r verdict test; do
		record "$verdict" "$name${test:+: $test}"
		[[ $verdict != failed ]] || outcome=FAILED
		count=$((count + 1))
	done < <(awk -v format="$format" -v status="$status" -f "$TALLY" "$log")
	((count)) || { record failed "$name: its output could not be read" && outcome=FAILED; }

	[[ $format == tap ]] || count=
	printf '%-8s%s (%s%s)\n' $outcome "$name" \
		"${count:+$count tests, }" "$DURATION"
	[[ $outcome == ok ]] && return
	grep -vE '^(ok |PASS: )' "$log" | tail -n 40 | sed 's/^/    | /'
	echo "    The full output is in $log"
	return 1
}

# limited COMMAND...: turns a hang into a failure.
limited() {
	timeout --foreground --kill-after=10 $HANG_LIMIT "$@"
}

count_results() {
	grep -c "^$1" "$RESULTS" || true
}

end_results() {
	local passed failed skipped
	(($1 == 0)) || record failed "${0##*/} stopped early, with status $1"
	passed=$(count_results passed) failed=$(count_results failed) skipped=$(count_results skipped)
	((skipped)) || skipped=
	echo
	sed -n 's/^skipped\t/SKIPPED /p' "$RESULTS"
	sed -n 's/^failed\t/FAILED /p' "$RESULTS"
	echo "$passed passed, $failed failed${skipped:+, $skipped skipped}"
	exit $((failed > 0))
}
