/* fuzz.h - the entry point that libFuzzer calls. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "base/buf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A fuzzer finds only crashes, so a broken promise must be one. */
static inline void require(bool promise)
{
    if (!promise)
        abort();
}

#endif
