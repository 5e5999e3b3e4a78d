/* Child processes that cannot hang for ever or outlive their parent. */
#ifndef SUPPORT_PROCESS_H
#define SUPPORT_PROCESS_H

#include <sys/types.h>

/* As fork(). SIGALRM ends the child at the hang limit: TEST_HANG_LIMIT seconds, or 120. */
pid_t process_fork(void);

/* The status from waitpid(). */
int process_wait(pid_t child);

#endif
