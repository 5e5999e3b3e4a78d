/* Runs a scenario once for each fault that it can meet. */
#ifndef SWEEP_SWEEP_H
#define SWEEP_SWEEP_H

/* Each run is a fork of the caller. So runs skip the discovery, unless they are to sweep it. */
void sweep(void (*scenario)(void));
void sweep_from_first_init(void (*scenario)(void));

#endif
