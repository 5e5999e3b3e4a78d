# Makes the manual page from manual.roff, filling it in from the command itself:
#   awk -v weft=./weft -v version=VERSION -f manual.awk manual.roff

function escaped(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	return text ~ /^[.']/ ? "\\&" text : text
}

# Fills `lines` with the output, and returns their number. The builder's settings must not count.
function run(arguments, lines,    command, count, line) {
	command = "env -i ASAN_OPTIONS=detect_leaks=0 LD_LIBRARY_PATH=\"$LD_LIBRARY_PATH\" "
	command = command weft " " arguments
	while ((command | getline line) > 0)
		lines[++count] = line
	if (close(command) != 0 || !count) {
		print "cannot make the manual page: `" weft " " arguments "` failed" >"/dev/stderr"
		exit 1
	}
	return count
}

# "  --name VALUE  meaning"
function print_option(line,    head, name) {
	head = line = substr(line, 3)
	sub(/  .*/, "", head)
	name = head
	sub(/ .*/, "", name)
	print ".TP\n\\fB" escaped(name) "\\fI" escaped(substr(head, length(name) + 1)) "\\fR"
	print_text(substr(line, length(head) + 1))
}

function print_text(line) {
	sub(/^ +/, "", line)
	if (line != "")
		print escaped(line)
}

function print_command(name,    lines, count, i) {
	count = run(name " --help", lines)
	print ".SS weft " name "\n.nf"
	for (i = 1; i <= count && lines[i] != ""; i++) {
		lines[i] = substr(lines[i], length("Usage: ") + 1)
		sub(/   .*/, "", lines[i])
		print "\\fB" escaped(lines[i]) "\\fR"
	}
	print ".fi"
	for (; i <= count; i++) {
		if (lines[i] ~ /^  --/)
			print_option(lines[i])
		else if (lines[i] != "") {
			if (lines[i - 1] == "")
				print ".PP"
			print_text(lines[i])
		}
	}
}

function print_commands(    lines, count, i, words) {
	count = run("--help", lines)
	for (i = 1; i <= count; i++)
		if (lines[i] ~ /^  [a-z]/ && split(lines[i], words))
			print_command(words[1])
}

# The JSON has a field on each line, and "meaning" is a setting's last.
function print_settings(    lines, count, i, parts, field) {
	count = run("env --json", lines)
	for (i = 1; i <= count; i++) {
		split(lines[i], parts, "\"")
		field[parts[2]] = escaped(parts[4])
		if (parts[2] != "meaning")
			continue
		print ".TP\n.B " field["name"] "\n" field["meaning"] "."
		print "Takes " field["accepted"] "."
		if (field["default"] != "")
			print "Default: " field["default"] "."
	}
}

$0 == "@COMMANDS@" { print_commands(); next }
$0 == "@SETTINGS@" { print_settings(); next }
{ sub(/@VERSION@/, version); print }
