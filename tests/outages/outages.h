/* What the cases of this suite share. */
#ifndef OUTAGES_OUTAGES_H
#define OUTAGES_OUTAGES_H

#include "support/job.h"
#include "support/messages.h"
#include "support/suite.h"

enum { FAILS_OVER = ON_EFA_DIRECT | WITH_RAILS };

/* Longer than the plugin waits before it sends a keepalive, and then takes a silent path down. */
enum { SUSPICION_MS = 4000 };

/* The events in the log. */
#define PATH_DOWN "*path* is down*"
#define PATH_BACK "*path* works again*"
#define FENCED "*fencing the writes*"
#define NOTICE "*has waited*"
#define NO_ANSWER "*gets no answer from*"
#define NO_PATH "*failed*no path*"
#define FENCE_FAILED "*failed*fence*"

/* Empty, small and striped messages; and only such as use every rail. */
extern const struct traffic mixed, striped;

/* In these a path may be reported as down. The device gives up on a link soon; or never. */
void start_with_failover(int ranks);
void start_with_silent_links(void);

/* Before a job starts: a peer that falls silent is given up in seconds, after one warning. */
void give_up_soon(void);

/* Awaits the loss of a peer: the error, and one warning that names that peer. */
void check_lost(int flow, enum side side);

/* The same, for an error of any kind whose one warning matches. */
void check_fails_with(int flow, enum side side, const char *pattern);

/* Awaits more than keepalives and control messages could explain. */
void await_data_on(int receiver, int rail);

#endif
