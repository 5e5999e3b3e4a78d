/*
 * The meaning of NCCL_PROTO and NCCL_ALGO. A value is "[collective:][^]name,name;...", in any
 * letter case. Only its first part may lack the collective, and then applies to all. NCCL
 * before 2.24 knows only that first form.
 */
#ifndef WEFT_PLATFORM_CHOICES_H
#define WEFT_PLATFORM_CHOICES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum choice_kind { CHOICE_OF_PROTOCOLS, CHOICE_OF_ALGORITHMS };

/* Broadcast, Reduce, AllGather, ReduceScatter and AllReduce, in NCCL's order. */
enum { CHOICE_COLLECTIVES = 5, CHOICE_TEXT_SIZE = 384 };

/* Bits by NCCL's numbers. The algorithms go on with CollNet's two, NVLS, NVLSTree and PAT. */
enum { ALLOWS_LL = 1, ALLOWS_LL128 = 2, ALLOWS_SIMPLE = 4 };
enum { ALLOWS_TREE = 1, ALLOWS_RING = 2 };

struct choices {
	uint8_t allowed[CHOICE_COLLECTIVES];
	/*
	 * A bit for each collective that the value speaks of. The others allow everything, but get
	 * LL128 only where NCCL trusts the topology.
	 */
	uint8_t named;
};

/*
 * NULL stands for an unset variable. False if NCCL would refuse the value from 2.24 on, or if it
 * has a name that is not known here. Such names are skipped, as older releases do.
 */
bool choices_parse(enum choice_kind kind, const char *value, struct choices *choices);

/* Writes a value with that meaning, in lower case, and without collectives if all are alike. */
void choices_format(enum choice_kind kind, const struct choices *choices,
		    char value[CHOICE_TEXT_SIZE]);

#endif
