/* A look into the pools of the lane that a comm is on, through the plugin's own headers. */
#ifndef FAULTS_POOLS_H
#define FAULTS_POOLS_H

/*
 * Waits until the provider has given back all operations and tx buffers but for so many receives.
 * Fails the case if it does not, or if an entry is in its pool twice.
 */
void pools_check_posts(const void *comm, unsigned int open_receives);

/* The same with nothing open, and no request in use either. */
void pools_check_full(const void *comm);

#endif
