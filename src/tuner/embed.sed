# Turns aws.tuner into the C string that builtin.h declares.
s/#.*//
s/  */ /g
s/.*/"&\\n"/
1i\
#include "tuner/builtin.h"\
const char builtin_tables[] =
$a\
;
