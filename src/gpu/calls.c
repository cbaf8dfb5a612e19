#include "gpu/calls.h"

#include <time.h>

static struct gpu_call_observer current; /* zeroed if there is none */
static double began_s;

double gpu_calls_now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void gpu_calls_observe(const struct gpu_call_observer *observer)
{
    if (observer)
        current = *observer;
    else
        current = (struct gpu_call_observer){0};
}

void gpu_call_begins(const char *name)
{
    if (!current.begins)
        return;
    current.begins(name, current.arg);
    began_s = gpu_calls_now_s();
}

void gpu_call_ends(unsigned code)
{
    if (current.ends)
        current.ends(code, gpu_calls_now_s() - began_s, current.arg);
}
