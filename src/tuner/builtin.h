#ifndef WEFT_TUNER_BUILTIN_H
#define WEFT_TUNER_BUILTIN_H

/* The text of aws.tuner, which embed.sed turns into C. */
extern const char builtin_tables[];

#endif
