/* The logger given to the plugin. A warning that the case does not take fails it. */
#ifndef SUPPORT_LOG_H
#define SUPPORT_LOG_H

#include <stdbool.h>

void log_capture(int level, unsigned long flags, const char *file, int line, const char *format,
		 ...) __attribute__((format(printf, 5, 6)));

/* From now on every line goes to `listener`, on the thread that logs it, and none is kept here. */
void log_divert(void (*listener)(bool is_warning, const char *text));

/* Takes the warnings so far that contain `text`, in any case, and counts them. "" takes all. */
int log_take_warnings(const char *text);

/* The same for a pattern of the whole line, in which * stands for any text. */
int log_take_warnings_like(const char *pattern);

/* Whether such a line is shown at NCCL_DEBUG=INFO with NCCL's default subsystems. */
bool log_has_info(const char *text);

void log_check_no_warnings(void);

#endif
