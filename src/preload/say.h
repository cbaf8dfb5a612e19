/* say.h - lines on stderr, without touching the program's stdio. */
#ifndef PRELOAD_SAY_H
#define PRELOAD_SAY_H

#include "base/util.h"

void say(const char *fmt, ...) PRINTF(1, 2);

struct said_bytes {
    char text[32];
};

struct said_bytes say_bytes(uint64_t bytes);

#endif
