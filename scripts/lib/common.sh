# shellcheck shell=bash
# Where things go, and how the scripts speak. Source this first.
#
# The scripts do without `set -e`, which has no effect in a function that a caller tests with `if`
# or `||`. Each step that can fail says `|| return` itself.

SOURCE_DIR=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
BUILD_DIR=$(readlink -m "${BUILD_DIR:-$SOURCE_DIR/build}")
JOBS=${JOBS:-$(nproc)}
export BUILD_DIR

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "${0##*/}: $*"
	exit 1
}

# Prints the comment at the head of the running script.
usage() {
	sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

# quietly NAME COMMAND...: keeps the output in a log, and shows its end if the command fails.
quietly() {
	local log=$BUILD_DIR/logs/$1.log
	shift
	"$@" >"$log" 2>&1 </dev/null && return
	tail -n 30 "$log" | sed 's/^/    | /' >&2
	say "That step failed. Its full output is in $log."
	return 1
}

# exclusively NAME COMMAND...: lets scripts that run side by side share one build directory.
exclusively() {
	local lock status=0
	exec {lock}>"$BUILD_DIR/locks/$1"
	shift
	flock "$lock"
	"$@" || status=$?
	flock --unlock "$lock"
	exec {lock}>&-
	return $status
}

# once NAME RECIPE COMMAND...: has the command fill $BUILD_DIR/NAME, unless an earlier run did so
# by the same recipe. What another recipe or an interrupted run left there is removed first.
once() {
	exclusively "$1" fill_directory "$@"
}

fill_directory() {
	local directory=$BUILD_DIR/$1 recipe=$2
	shift 2
	[[ -f $directory/.recipe && $(<"$directory/.recipe") == "$recipe" ]] && return
	rm -rf "$directory"
	"$@" && printf '%s\n' "$recipe" >"$directory/.recipe"
}

# make, the run path and LD_PRELOAD all give other characters a meaning.
for path in "$SOURCE_DIR" "$BUILD_DIR"; do
	[[ $path != *[^[:alnum:]/._+@~-]* ]] ||
		die "cannot build with the path '$path': use only letters, digits and . _ + @ ~ -"
done
unset path

# `once` removes subdirectories by name, so the directory must be ours alone. Another script may be
# starting too, so the mark is made first and looked for last.
if [[ -n $(ls -A "$BUILD_DIR" 2>/dev/null) && ! -e $BUILD_DIR/.weft-scripts ]]; then
	die "$BUILD_DIR holds other files: set BUILD_DIR to a new or empty directory"
fi
{ mkdir -p "$BUILD_DIR" && touch "$BUILD_DIR/.weft-scripts" && mkdir -p "$BUILD_DIR"/{logs,locks}; } ||
	die "cannot write to $BUILD_DIR: set BUILD_DIR to another directory"
