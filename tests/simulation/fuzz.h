/* What the fuzz targets share. SIMULATION_HOST, a number, draws the personality. */
#ifndef SIMULATION_FUZZ_H
#define SIMULATION_FUZZ_H

#include "simulation/pair.h"

/* Past its end it yields zeros. */
struct input {
	const uint8_t *bytes;
	size_t left;
};

uint64_t input_take(struct input *input, size_t bytes);

/* Flips the bits that the input names: a count, then for each a place and a mask. */
void input_damage(struct input *input, unsigned char *bytes, size_t size);

/* Of each target on a pair. It is called between steps, for as long as there is input. */
void fuzz_attack(struct input *input);

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#endif
