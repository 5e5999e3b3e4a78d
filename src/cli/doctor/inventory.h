/* The fields of the doctor's JSON by which weft check compares hosts, and brings two together. */
#ifndef WEFT_CLI_DOCTOR_INVENTORY_H
#define WEFT_CLI_DOCTOR_INVENTORY_H

#include "cli/json.h"

void inventory_write(struct json *json);

#endif
