# shellcheck shell=sh
# TAP for the rigs' self-tests.
count=0 failed=0

# check NAME COMMAND...: status 77 is a skip, and the last line of output then says why.
check() {
	title=$1 count=$((count + 1))
	shift
	output=$("$@" 2>&1)
	case $? in
	0) echo "ok $count - $title" ;;
	77) echo "ok $count - $title # SKIP $(printf '%s\n' "$output" | tail -n 1)" ;;
	*)
		failed=$((failed + 1))
		echo "not ok $count - $title"
		printf '%s\n' "$output" | sed 's/^/# /'
		;;
	esac
}

finish() {
	echo "1..$count"
	[ "$failed" = 0 ]
}
