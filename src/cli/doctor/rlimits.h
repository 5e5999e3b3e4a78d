#ifndef WEFT_CLI_DOCTOR_RLIMITS_H
#define WEFT_CLI_DOCTOR_RLIMITS_H

void rlimits_check_locked_memory(void);
void rlimits_check_open_files(void);

#endif
