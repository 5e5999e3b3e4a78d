/* All of each library that is there for its name alone. See alias.h, compat.inc and names.c. */
__attribute__((visibility("default"))) const char weft_alias = 1;
