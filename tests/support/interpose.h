/* For a test program that defines a library's function in that library's place. */
#ifndef SUPPORT_INTERPOSE_H
#define SUPPORT_INTERPOSE_H

#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))

/* The library's own definition. */
#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

#endif
