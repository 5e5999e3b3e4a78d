/* The tables that are in force in this process. */
#ifndef WEFT_TUNER_TUNING_H
#define WEFT_TUNER_TUNING_H

#include "base/settings.h"
#include "tuner/table.h"

/* Takes WEFT_TUNER_FILE's tables, the built-in ones, or none. Never once a communicator exists. */
enum status tuning_load(const struct settings *settings, const char *instance_name, bool on_efa);

/* Empty until they are loaded. */
const struct tables *tuning_tables(void);

/* The variable by which the user chooses methods, or NULL. NCCL reads it for each communicator. */
const char *tuning_overruled_by(void);

/* A bit for each collective whose method is so chosen. */
unsigned int tuning_overruled_collectives(void);

/* Ranks with the same hash choose alike, however their files are spelt. 0 without tables. */
uint32_t tuning_hash(void);
uint32_t tuning_hash_of(const struct tables *tables);

#endif
