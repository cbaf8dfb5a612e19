/* ptx.h - just enough of PTX to run a kernel of straight-line integer code, and to recognise one
 * that loops. */
#ifndef SIM_PTX_H
#define SIM_PTX_H

#include "base/util.h"

enum { PTX_MAX_NAMES = 32, PTX_MAX_STEPS = 64, PTX_MAX_OPERANDS = 4, PTX_NAME_SIZE = 32 };

struct ptx_kernel {
    char name[PTX_NAME_SIZE];
    unsigned target; /* 35 for sm_35 */

    /* Parameters first; then registers and constants, as they are met. */
    char names[PTX_MAX_NAMES][PTX_NAME_SIZE];
    size_t name_count, parameter_count;
    struct ptx_step {
        int operation;
        size_t operands[PTX_MAX_OPERANDS]; /* indexes of names */
    } steps[PTX_MAX_STEPS];
    size_t step_count;
    bool loops; /* then it cannot be run */
};

/* False if the text is not one kernel made of instructions that we know. */
bool ptx_parse(const char *text, struct ptx_kernel *kernel);

/* Run one thread.  False as soon as store() is. */
bool ptx_run(const struct ptx_kernel *kernel, void **parameters, unsigned thread,
             bool (*store)(uint64_t address, uint32_t value));

#endif
