/* Checks run in processes of their own, since a sick driver or library may crash or hang them. */
#ifndef WEFT_CLI_DOCTOR_STAGE_H
#define WEFT_CLI_DOCTOR_STAGE_H

typedef void (*check_function)(const void *argument);

/* Makes a finding of a check that dies, or stays in one stage for so many seconds. */
void stage_run(check_function check, const void *argument, int patience);

/* Within a check. Completes the sentence "the check died while ...". */
void stage_begin(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
