# usage: awk -f embed.awk instances/*.ini cards.ini aws.tuner
#
# Prints as C the tables that the plugin is built with. A section [plugin] becomes a struct
# instance, and a section [card NAME] a struct card_model. Each key is a member, so the compiler
# refuses an unknown one, and #line makes it name the data file. The other sections are for the
# tests and the manual.

function refuse(where, problem) {
	printf "%s: %s\n", where, problem >"/dev/stderr"
	has_failed = 1
	exit 1
}

function trimmed(text) {
	gsub(/^[ \t]+|[ \t\r]+$/, "", text)
	return text
}

function prefix_in_c(prefix) {
	if (prefix !~ /^[a-z0-9.-]*$/)
		refuse(place, "name_prefix may hold only lower-case letters, digits, dots and hyphens")
	if (prefix in file_of)
		refuse(place, file_of[prefix] " has this name_prefix too")
	file_of[prefix] = FILENAME
	lacks_prefix = 0
	return "\"" prefix "\""
}

# Words are constants of an enum, and several of them are flags.
function value_in_c(value) {
	if (value ~ /^(0|[1-9][0-9]*|0x[0-9a-f]+|true|false)$/)
		return value
	if (value !~ /^[a-z][a-z_ ]*$/)
		refuse(place, "the value must be a whole number, true, false, or lower-case words")
	gsub(/ +/, " | ", value)
	return toupper(value)
}

function print_table(name) {
	printf "const struct %s builtin_%ss[] = {\n%s};\n", name, name, rows[name]
	printf "const size_t builtin_%s_count = LENGTH(builtin_%ss);\n", name, name
}

function end_row() {
	if (type == "instance" && lacks_prefix)
		refuse(section_place, "this section has no name_prefix")
	if (type)
		rows[type] = rows[type] "},\n"
	type = ""
}

FNR == 1 { end_row() }

FILENAME ~ /\.tuner$/ {
	sub(/#.*/, "")
	gsub(/ +/, " ")
	tuner = tuner "\"" $0 "\\n\"\n"
	next
}

{
	$0 = trimmed($0)
	place = FILENAME ":" FNR
}

/^(#|$)/ { next }

/^\[/ {
	end_row()
	if ($0 == "[plugin]")
		type = "instance"
	else if ($0 ~ /^\[card .*\]$/)
		type = "card_model"
	else if ($0 !~ /^\[(machine|parts|pci)\]$/)
		refuse(place, "the section must be [plugin], [machine], [parts], [pci] or [card NAME]")
	if (type)
		rows[type] = rows[type] "{\n"
	section_place = place
	lacks_prefix = 1
	next
}

type {
	if ($0 !~ /^[a-z_]+ *=/)
		refuse(place, "the line must be \"key = value\"")
	key = trimmed(substr($0, 1, index($0, "=") - 1))
	value = trimmed(substr($0, index($0, "=") + 1))
	value = key == "name_prefix" ? prefix_in_c(value) : value_in_c(value)
	rows[type] = rows[type] "#line " FNR " \"" FILENAME "\"\n." key " = " value ",\n"
}

END {
	if (has_failed)
		exit 1
	end_row()
	print "#include \"base/macros.h\"\n#include \"platform/instance.h\""
	print "#include \"topo/cards.h\"\n#include \"tuner/builtin.h\""
	printf "const char builtin_tables[] =\n%s;\n", tuner
	print_table("card_model")
	print_table("instance")
}
