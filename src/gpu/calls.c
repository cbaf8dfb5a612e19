#include "gpu/calls.h"

#include <string.h>
#include <time.h>

#include "base/median.h"
#include "base/text.h"

static struct gpu_calls *watched;
static const struct gpu_call_listener *listening;
static double began_s;

double gpu_calls_now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void gpu_calls_watch(struct gpu_calls *calls)
{
    watched = calls;
}

void gpu_calls_listen(const struct gpu_call_listener *listener)
{
    listening = listener;
}

void gpu_call_begins(const char *name)
{
    if (watched)
        text_copy(watched->under_way, sizeof(watched->under_way), name);
    if (listening)
        listening->begins(name);
    if (watched || listening)
        began_s = gpu_calls_now_s();
}

void gpu_call_ends(unsigned code)
{
    if (!watched && !listening)
        return;

    double seconds = gpu_calls_now_s() - began_s;
    if (listening)
        listening->ends(code, seconds);
    if (watched) {
        gpu_calls_add(watched, watched->under_way, seconds, code != 0);
        watched->under_way[0] = '\0';
    }
}

void gpu_calls_add(struct gpu_calls *calls, const char *name, double seconds, bool failed)
{
    struct gpu_call *call = calls->of;

    while (call < calls->of + calls->count && strcmp(call->name, name) != 0)
        call++;
    if (call == calls->of + GPU_MAX_CALLS)
        return;
    if (call == calls->of + calls->count)
        text_copy(calls->of[calls->count++].name, sizeof(call->name), name);
    if (call->count < GPU_CALL_SAMPLES)
        call->first_s[call->count] = seconds;
    call->count++;
    if (failed)
        call->failures++;
    call->worst_s = MAX(call->worst_s, seconds);
}

double gpu_call_median_s(const struct gpu_call *call)
{
    struct gpu_call copy = *call;

    return median_of(copy.first_s, MIN(copy.count, GPU_CALL_SAMPLES));
}
