/* Loads the tuner's tables as the plugin does, and questions them. */
#ifndef TUNER_FIXTURE_H
#define TUNER_FIXTURE_H

#include "tuner/tuning.h"

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/* Those of a user who has set nothing but, unless it is NULL, WEFT_TUNER_FILE. */
struct settings fixture_settings(const char *file);

/* Through a file whose name ends in "site.tuner". */
enum status fixture_load_bytes(const char *instance_name, const char *bytes, size_t length);
enum status fixture_load(const char *instance_name, const char *text);

uint32_t fixture_answer(struct question question, size_t nodes, size_t ranks, uint64_t bytes);
uint32_t fixture_method(enum collective collective, size_t nodes, size_t ranks, uint64_t bytes);

#endif
