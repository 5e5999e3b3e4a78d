/* The tables that are in force in this process. */
#ifndef WEFT_TUNER_TUNING_H
#define WEFT_TUNER_TUNING_H

#include "base/settings.h"
#include "tuner/table.h"

/*
 * Takes WEFT_TUNER_FILE's tables, the built-in ones, or none. Call it before weft sets any of
 * NCCL's variables, or they pass for the user's choice, and never once a communicator exists.
 */
enum status tuning_load(const struct settings *settings, const char *instance_name, bool on_efa);

/* Empty until they are loaded. */
const struct tables *tuning_tables(void);

/* Ranks with the same hash choose alike, however their files are spelt. 0 without tables. */
uint32_t tuning_hash(void);

#endif
