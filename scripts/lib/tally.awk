# Turns a command's output into results: a verdict, a tab and a name on each line.
#   -v status=N        the command's exit status
#   -v format=status   the status alone decides
#   -v format=tap      the output is TAP, of one or more programs

function result(verdict, name) {
	sub(/ *# *[Ss][Kk][Ii][Pp][^ ]* */, ": ", name)
	printf "%s\t%s\n", verdict, name
	results++
	if (verdict == "failed")
		failures++
}

format != "tap" { next }

/^1\.\.0 *# *[Ss][Kk][Ii][Pp]/ { result("skipped", "all" substr($0, 5)); next }
/^1\.\.[0-9]+/ { planned += substr($1, 4); next }
/^Bail out!/ { result("failed", $0); next }

/^(not )?ok( |$)/ {
	name = $0
	sub(/^(not )?ok *[0-9]* *(- )?/, "", name)
	result($1 == "not" ? "failed" : name ~ /# *[Ss][Kk][Ii][Pp]/ ? "skipped" : "passed", name)
	ran++
}

END {
	if (format != "tap")
		result(status == 0 ? "passed" : "failed", "")
	else if (ran != planned)
		result("failed", "planned " planned + 0 " tests and ran " ran + 0)
	else if (status != 0 && !failures)
		result("failed", status == 124 ? "hung" : "exit status " status)
	else if (!results)
		result("failed", "ran no test")
}
