/* Retraces how NCCL reads its settings and finds a plugin. */
#ifndef WEFT_CLI_DOCTOR_NCCL_H
#define WEFT_CLI_DOCTOR_NCCL_H

/* A check function. Its argument is NCCL's file, or NULL for the one on the loader path. */
void nccl_identify(const void *file);

/* Adds NCCL's configuration files to the environment, as the identified release does. */
void nccl_read_configuration(void);

/* A check function, of the plugin and the tuner that NCCL would load. */
void nccl_check(const void *unused);

#endif
