/* Reads what the doctor has said on a host, and trusts none of it. */
#ifndef WEFT_CLI_CHECK_INTAKE_H
#define WEFT_CLI_CHECK_INTAKE_H

#include "cli/check/site.h"
#include "cli/json_reader.h"

/* A fleet_listener for the doctor's check of each host by itself. Its context is the site. */
void intake_take_answer(void *context, const struct fleet_answer *answer);

/* The report, for json_object_put; or NULL, and then `silence` says why there is none. */
struct json_object *intake_find_report(const struct fleet_answer *answer, const char **silence);

/* What the first finding with that id has seen, if about that NIC or `nic` is NULL; else NULL. */
const char *intake_find_finding(const struct json_object *answer, const char *id, const char *nic);

#endif
