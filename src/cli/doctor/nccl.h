/* Retraces how NCCL reads its settings and finds a plugin. */
#ifndef WEFT_CLI_DOCTOR_NCCL_H
#define WEFT_CLI_DOCTOR_NCCL_H

/* Adds NCCL's configuration files to the environment, as NCCL does before it loads a plugin. */
void nccl_read_configuration(void);

/* A check function. Its argument is NCCL's file, or NULL for the one on the loader path. */
void nccl_check(const void *file);

#endif
