#ifndef WEFT_NCCL_TUNER_VARIABLE_H
#define WEFT_NCCL_TUNER_VARIABLE_H

/*
 * NCCL 2.26 and 2.27 find a tuner in the network's library only until their last communicator goes.
 * A process that has lost it would choose unlike one that has not, and both would hang. So there,
 * unless the user has a tuner, this is an assignment that names weft's. Otherwise it is NULL.
 */
const char *tuner_variable_assignment(int nccl_version);

#endif
