/*
 * Keeps weft's progress thread asleep. Between two turns it would do some of the work that
 * is being counted, more or less of it as timing has it.
 */
#ifndef WEFT_BENCH_PROGRESS_THREAD_GATE_H
#define WEFT_BENCH_PROGRESS_THREAD_GATE_H

/*
 * Returns once the progress thread, if there is one, sleeps. The plugin must have a connection
 * open.
 */
void progress_thread_gate_close(void);
void progress_thread_gate_open(void);

#endif
