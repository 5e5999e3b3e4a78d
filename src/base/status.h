#ifndef WEFT_BASE_STATUS_H
#define WEFT_BASE_STATUS_H

/*
 * How a call ended, and who is to blame. Whoever first returns a failure has logged its cause.
 * Only src/fabric and src/gpu answer otherwise, with their libraries' codes, and log nothing.
 */
enum status {
	STATUS_OK = 0,
	STATUS_SYSTEM = 2,   /* a local resource or device */
	STATUS_ARGUMENT = 4, /* this call was wrong, and changed nothing */
	STATUS_USAGE = 5,    /* a setting, or the order of calls */
	STATUS_REMOTE = 6,   /* the peer, or the way to it */
};

#endif
