# A launcher that answers as weft doctor would on the host whose name ends in a number. It opens no
# socket: each end of a pair reports what its own NICs allow, and weft check takes the worse.
#
# RAILS is the number of rails. FAULTS has words HOST:FAULT[:RAIL], where a host or a rail may be *,
# and FAULT@N holds only in round N of the pairs. LOG names a file for the command lines.

function has(fault, rail) {
	return is_listed(fault, rail) || is_listed(fault "@" round, rail)
}

function is_listed(fault, rail) {
	return (host ":" fault) in faults || ("*:" fault) in faults || \
	       (host ":" fault ":" rail) in faults || ("*:" fault ":" rail) in faults
}

function add_finding(id, severity, seen) {
	findings = findings (findings ? "," : "") \
		sprintf("{\"id\":\"%s\",\"severity\":\"%s\",\"seen\":\"%s\",\"fix\":\"mend it.\"}",
			id, severity, seen)
}

function read_arguments(    i, parts) {
	host = ARGV[1]
	sub(/.*[^0-9]/, "", host)
	host += 0
	for (i = 4; i < ARGC; i++) {
		line = line " " ARGV[i]
		split(ARGV[i], parts, "=")
		option[parts[1]] = parts[2]
	}
	is_pair = "--pair" in option
	split(option["--pair"], parts, ".")
	round = parts[2]
	if (is_pair && !("--listen" in option) && split(ARGV[ARGC - 1], parts, ".") == 4)
		listener = parts[3] * 256 + parts[4]
	if (ENVIRON["LOG"])
		print ARGV[1] line >>ENVIRON["LOG"]
}

function describe_rail(rail,    name, loopback, wire, mbps) {
	name = (is_pair && has("renamed") ? "other" : "rdmap") rail
	loopback = has("down", rail) ? "failed" : "passed"
	if (loopback == "failed" && !is_pair)
		add_finding("loopback-failed", "error", name " cannot send to itself: no link.")
	wire = index("," option["--rails"] ",", "," rail ",") && !is_broken ? "passed" : "untried"
	if (wire == "passed" && (has("dead", rail) || has("cut-from-" listener, rail))) {
		wire = "failed"
		add_finding("path-blocked", "error", name " cannot exchange data with the peer.")
	}
	if (wire == "passed" && has("corrupt", rail)) {
		wire = "failed"
		add_finding("path-blocked", "error", name " failed: byte 7 of a message differs from what was sent.")
	}
	mbps = 97000 - (host * 7919 + rail * 104729) % 9973 * 1.5
	mbps /= has("weak", rail) ? 10 : has("half", rail) ? 2 : 1
	return sprintf("{\"name\":\"%s\",\"speed_mbps\":100000,\"loopback\":\"%s\",\"wire\":\"%s\"," \
		       "\"wire_mbps\":%d}", name, loopback, wire, wire == "passed" ? mbps : 0)
}

function describe_addresses() {
	if (has("old"))
		return ""
	if (has("shared"))
		return "\"addresses\":[\"10.0.0.9\"],"
	return "\"addresses\":[\"127.0.0.1\",\"172.17.0.1\",\"::1\",\"fe80::1\",\"--help\",null,7," \
	       (has("ipv6") ? sprintf("\"fd00::%x\"", host) : \
			      sprintf("\"10.0.%d.%d\"", host / 256, host % 256)) "],"
}

function misbehave() {
	if (has("silent"))
		system("exec sleep 60")
	if (has("gone") || (is_pair && has("leaves"))) {
		print "No route to host" >"/dev/stderr"
		exit 255
	}
	if (has("rubbish")) {
		print "{\"version\": 1, \"rails\": \"none\"}"
		exit 0
	}
	if (has("mangled")) {
		print "{\"version\":\"?\",\"rails\":[null,3],\"findings\":[[]],\"settings\":4}"
		exit 0
	}
	if (is_broken = is_pair && has("crash"))
		add_finding("check-died", "error", "the check crashed.")
	else if (is_broken = is_pair && has("walled"))
		add_finding("peer-lost", "error", "cannot connect.")
	if (!is_pair && has("error"))
		add_finding("port-down", "error", "<script>alert(1)</script> & \\u001b[2J")
	if (!is_pair && has("fatal"))
		add_finding("fatal-variable", "error", "a variable is set.")
	if (!is_pair && has("warning"))
		add_finding("open-files", "warning", "few files.")
	if (!is_pair && has("note"))
		add_finding("no-cuda", "note", "no GPU.")
}

BEGIN {
	for (i = split(ENVIRON["FAULTS"], words, " "); i; i--)
		faults[words[i]]
	read_arguments()
	misbehave()
	for (i = 0; i < ENVIRON["RAILS"] - has("short"); i++)
		rails = rails (i ? "," : "") describe_rail(i)
	printf "Welcome!\n{\"version\":\"%s\",\"provider\":\"efa\",\"nccl\":\"%s\",\"kernel\":\"%s\",", \
	       has("newer") ? "99.0" : ENVIRON["VERSION"], has("nccl") ? "2.26.5" : "2.30.7", \
	       has("kernel") ? "6.1" : "6.8"
	printf "%s\"settings\":{\"NCCL_BUFFSIZE\":\"%d\",\"WEFT_PATIENCE\":\"%d\"},", \
	       describe_addresses(), has("setting") ? 1024 : 4096, has("patient") ? 61 : 60
	printf "\"rails\":[%s],\"findings\":[%s]}\n", rails, findings
}
