/*
 * Keeps weft's keeper thread asleep. Between two turns it would do some of the work that is being
 * counted, more or less of it as timing has it.
 */
#ifndef WEFT_BENCH_KEEPER_GATE_H
#define WEFT_BENCH_KEEPER_GATE_H

/* Returns once the keeper, if there is one, sleeps. The plugin must have a connection open. */
void keeper_gate_close(void);
void keeper_gate_open(void);

#endif
