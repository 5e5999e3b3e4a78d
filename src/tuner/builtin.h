#ifndef WEFT_TUNER_BUILTIN_H
#define WEFT_TUNER_BUILTIN_H

/* The text of topology/aws.tuner, which the build turns into C. */
extern const char builtin_tables[];

#endif
