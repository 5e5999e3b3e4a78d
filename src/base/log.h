#ifndef WEFT_BASE_LOG_H
#define WEFT_BASE_LOG_H

enum log_level { LOG_WARNING, LOG_NOTE };

/* NCCL cuts its lines near 1024 bytes, its own prefix included. */
enum { LOG_MAX_TEXT = 900 };

/* Called from any thread. The text has no prefix and no final newline. */
typedef void (*log_sink)(enum log_level level, const char *file, int line, const char *text);

/* Until there is a sink, messages are dropped. */
void log_set_sink(log_sink sink);

__attribute__((cold, format(printf, 4, 5))) void log_message(enum log_level level, const char *file,
							     int line, const char *format, ...);

/* The latest of the calling thread, which is the cause of the failure that it is handling. */
const char *log_last_warning(void);

#define log_warn(...) log_message(LOG_WARNING, __FILE__, __LINE__, __VA_ARGS__)
#define log_note(...) log_message(LOG_NOTE, __FILE__, __LINE__, __VA_ARGS__)

#endif
