/*
 * The protocol of docs/failover-protocol.md: three ranks on two rails, two stripes and two failures.
 * Each step below may come whenever its guard holds. README.md says what is checked.
 */
#define RANKS		3
#define RAILS		2
#define STRIPES		2
#define FAILURES	2
#define GENERATIONS	5	/* of endpoints on one rail */

#ifdef CHAIN	/* 0 sends to 1, which sends to 2 */
#define sender(s)	(s)
#define receiver(s)	((s) + 1)
#else		/* 0 and 1 send to 2 */
#define sender(s)	(s)
#define receiver(s)	2
#endif

/* A mutation breaks one rule, to show that the check notices. */
#define NONE			0
#define NO_FENCE		1
#define NO_QUERY		2
#define EARLY_REPLY		3
#define STALE_REPLY		4
#define DONE_AT_ACK		5
#define TRUST_ACK		6
#define ASK_ONCE		7
#define NO_DRAIN		8
#define FENCE_SUCCESSOR		9
#define SHARED_ENDPOINT		10
#ifndef MUTATION
#define MUTATION NONE
#endif
#define mutated(rule)	(MUTATION == rule)

mtype = { unsent, posted, landed, acknowledged, failed, finished };

typedef Stripe {
	/* At its sender */
	mtype write = unsent;	/* what has become of the latest */
	byte endpoint;		/* which that went to */
	byte addresses;		/* of the receiver's endpoints, as last heard; kept until the write */
	byte avoided;		/* a bit for each path known to be down */
	bool is_queried;

	/* In the network. A message stays there, so it may come at any time, and again. */
	bool is_asked, is_lost;	/* a QUERY and a reply that name that endpoint */
	bool has_history;		/* the same two, naming the endpoint before it */
	byte former_endpoint;
	byte abandoned[RAILS];		/* earlier writes that may yet land */
	byte down;			/* a bit for each path */

	/* At its receiver */
	byte immediates[RAILS];	/* unread, in the open endpoint's queue */
	bool has_surfaced;

	byte fences_allowed;	/* one for each failure that it has met */
};

Stripe stripes[STRIPES];
byte addresses[RANKS];	/* the generation of the open endpoint on each rail, as digits */
byte fencing[RANKS];	/* a bit for each rail */
byte failures;
hidden byte i;

#define s			_pid	/* each stripe has a process */
#define S			stripes[s]
#define bit_of(n)		(1 << (n))
#define has(set, n)		(((set) & bit_of(n)) != 0)
#define rail_of(t)		((t) / GENERATIONS)
#define digit(r)		((r) == 0 -> 1 : GENERATIONS)
#define endpoint_in(list, r)	((r) * GENERATIONS + (list) / digit(r) % GENERATIONS)
#define is_open(t)		((t) == endpoint_in(addresses[receiver(s)], rail_of(t)))
#define works(t)		(!has(S.down, rail_of(t)))
#define is_out			(S.write != unsent && S.write != finished)

/* The properties. A failed assertion prints its name. */
bool no_late_write, exactly_once, fence_does_not_spread, all_arrive;
#define check(property, holds) \
	if :: holds :: else -> assert(property) fi

/* The sender */

inline post(r) {
	S.endpoint = endpoint_in(S.addresses, r);
	S.addresses = 0;
	S.write = posted
}

/* Here and below, what no step reads again is cleared, to save states. */
inline abandon() {
	if
	:: S.write == posted && is_open(S.endpoint) -> S.abandoned[rail_of(S.endpoint)]++
	:: else
	fi;
	S.endpoint = 0;
	S.is_queried = false;
	S.is_asked = false;
	S.is_lost = false
}

inline write_again() {
	S.has_history = true;
	S.former_endpoint = S.endpoint;
	abandon();
	S.write = unsent;
	S.addresses = addresses[receiver(s)]
}

/* An error, or a silent keepalive. Either way the write may have landed, or may do so later. */
#define notices(r) \
	d_step { has(S.down, r) && !has(S.avoided, r) && is_out && rail_of(S.endpoint) == r -> \
		S.avoided = S.avoided | bit_of(r) }

#define may_query \
	(is_out && !S.is_queried && \
	 (S.write == acknowledged -> !mutated(TRUST_ACK) : \
				     S.write == failed || has(S.avoided, rail_of(S.endpoint))))

inline query() {
	if
	:: mutated(NO_QUERY) -> write_again()
	:: else ->
		S.is_queried = true;
		S.is_asked = true;
		S.write = (S.write == posted -> posted : failed)
	fi
}

#define hears_lost \
	(is_out && (S.is_lost || \
		       S.has_history && (S.former_endpoint == S.endpoint || mutated(STALE_REPLY))))

/* DONE, or the reply "arrived". The source goes back to its owner. */
inline finish() {
	abandon();
	S.write = finished;
	S.addresses = 0;
	S.avoided = 0;
	S.down = 0;
	S.has_history = false;
	S.former_endpoint = 0
}

/* The network */

inline land(rail) {
	check(no_late_write, !S.has_surfaced);
	S.immediates[rail]++
}

#define lands_late(r) \
	d_step { S.abandoned[r] && !has(S.down, r) -> S.abandoned[r]--; land(r) }

/* One path of each pair is left at all times. As the rails are alike, rail 0 fails first. */
#define may_lose(n)	(stripes[n].write != finished && stripes[n].down == 0)
#define may_fail(r)	(failures < FAILURES && (failures > 0 || (r) == 0))

inline cut(n, r) {
	stripes[n].down = bit_of(r);
	stripes[n].fences_allowed++
}

/* A link or a NIC that one stripe needs, or the NIC of the rank that both have in common. */
#define fails(r) \
	d_step { may_fail(r) && may_lose(0) -> failures++; cut(0, r) } \
	:: d_step { may_fail(r) && may_lose(1) -> failures++; cut(1, r) } \
	:: d_step { may_fail(r) && may_lose(0) && may_lose(1) -> \
		failures++; cut(0, r); cut(1, r) }

#define loses_immediate(n, r) \
	d_step { may_fail(r) && stripes[n].immediates[r] -> \
		failures++; stripes[n].fences_allowed++; stripes[n].immediates[r]-- }

#define recovers(n) \
	d_step { stripes[n].down -> stripes[n].down = 0; stripes[n].avoided = 0 }

/* The receiver */

inline surface(r) {
	check(exactly_once, !S.has_surfaced && S.immediates[r] == 1);
	S.immediates[r] = 0;
	S.has_surfaced = true;
	S.fences_allowed = 0
}

#define polls(r) \
	d_step { S.immediates[r] && !has(fencing[receiver(s)], r) -> surface(r) }

#define is_pending	(S.is_asked && !S.is_lost && !S.has_surfaced)
#define is_fencing(t)	has(fencing[receiver(s)], rail_of(t))

#define may_say_lost \
	(!is_open(S.endpoint) || mutated(NO_FENCE) || mutated(EARLY_REPLY) && is_fencing(S.endpoint))
#define must_fence(t) \
	(!is_fencing(t) && !mutated(NO_FENCE) && (is_open(t) || mutated(FENCE_SUCCESSOR)))

inline fence(rail) {
	if
	:: S.immediates[rail] && !mutated(NO_DRAIN) -> surface(rail)
	:: else ->
		check(fence_does_not_spread, S.fences_allowed > 0);
		S.fences_allowed--;
		fencing[receiver(s)] = fencing[receiver(s)] | bit_of(rail);
		S.is_asked = S.is_asked && !mutated(ASK_ONCE)
	fi
}

/* Until here writes went on landing. The queue goes unread, and a new endpoint opens. */
inline end_fence(rank, r) {
	for (i : 0 .. STRIPES - 1) {
		if
		:: receiver(i) == rank ->
			stripes[i].immediates[r] = 0;
			stripes[i].abandoned[r] = 0
		:: mutated(SHARED_ENDPOINT) && sender(i) == rank && stripes[i].write == posted &&
		   rail_of(stripes[i].endpoint) == r -> stripes[i].write = failed
		:: else
		fi
	}
	assert(endpoint_in(addresses[rank], r) % GENERATIONS < GENERATIONS - 1);
	addresses[rank] = addresses[rank] + digit(r);
	fencing[rank] = fencing[rank] & ~bit_of(r)
}

#define fence_ends(r) \
	d_step { has(fencing[receiver(s)], r) -> end_fence(receiver(s), r) }

#define writes(r) \
	d_step { S.write == unsent && !has(S.avoided, r) -> post(r) }

#define each_rail(step)		step(0) :: step(1)

active [STRIPES] proctype stripe() {
end:	do
	:: each_rail(writes)
	:: each_rail(notices)
	:: d_step { may_query -> query() }
	:: d_step { hears_lost -> write_again() }
	:: d_step { S.has_surfaced && S.write != finished -> finish() }
	:: d_step { mutated(DONE_AT_ACK) && S.write == acknowledged -> finish() }

	:: d_step { S.write == posted && works(S.endpoint) ->
		if
		:: is_open(S.endpoint) ->
			land(rail_of(S.endpoint));
			S.write = (S.is_queried -> failed : landed)
		:: else -> S.write = failed
		fi }
	:: d_step { S.write == landed && works(S.endpoint) -> S.write = acknowledged }
	:: each_rail(lands_late)

	:: each_rail(polls)
	:: d_step { is_pending && may_say_lost -> S.is_lost = true }
	:: d_step { is_pending && must_fence(S.endpoint) -> fence(rail_of(S.endpoint)) }
	:: d_step { S.has_history && !S.has_surfaced && must_fence(S.former_endpoint) ->
		fence(rail_of(S.former_endpoint)) }
	:: each_rail(fence_ends)
	od
}

#define has_arrived(n)	(stripes[n].write == finished && stripes[n].has_surfaced)

/* The protocol may not count on any step of this process, such as a recovery. */
active proctype weather() {
end:	do
	:: each_rail(fails)
	:: loses_immediate(0, 0) :: loses_immediate(0, 1)
	:: loses_immediate(1, 0) :: loses_immediate(1, 1)
	:: recovers(0) :: recovers(1)
	:: atomic { !enabled(0) && !enabled(1) && !(has_arrived(0) && has_arrived(1)) ->
		assert(all_arrive) }
	od
}
