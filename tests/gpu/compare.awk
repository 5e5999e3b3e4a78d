# Sets two tables of nccl-tests side by side: weft's, then the other plugin's.
# Their rows start: size, count, type, redop, root, time, algbw, busbw.

BEGIN {
	printf "%12s %12s %12s %11s %11s %13s\n", "size (B)", "weft (us)", "other (us)", \
		"weft (GB/s)", "other (GB/s)", "other / weft"
}

$1 !~ /^[0-9]+$/ || $1 == 0 || NF < 9 { next }

FILENAME == ARGV[1] {
	time[$1] = $6
	bandwidth[$1] = $8
	next
}

time[$1] > 0 {
	printf "%12s %12.1f %12.1f %11.2f %12.2f %13.2f\n", $1, time[$1], $6, bandwidth[$1], $8, \
		$6 / time[$1]
}
