#include "base/clock.h"

#include <errno.h>

#include "base/util.h"

int64_t clock_read_us(clockid_t clock)
{
    struct timespec now;

    if (clock_gettime(clock, &now) != 0)
        return -1;
    return now.tv_sec * SECOND_US + now.tv_nsec / 1000;
}

int64_t clock_now_us(void)
{
    return clock_read_us(CLOCK_MONOTONIC);
}

int64_t clock_next_tick_us(int64_t origin_us, int64_t period_us, int64_t now_us)
{
    return origin_us + ((now_us - origin_us) / period_us + 1) * period_us;
}

struct timespec clock_timespec(int64_t us)
{
    return (struct timespec){.tv_sec = us / SECOND_US, .tv_nsec = us % SECOND_US * 1000};
}

void clock_sleep_until(int64_t deadline_us)
{
    struct timespec until = clock_timespec(MAX(deadline_us, 0));

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

void clock_sleep_for(int64_t us)
{
    clock_sleep_until(clock_now_us() + us);
}

int64_t clock_timeval_us(struct timeval tv)
{
    return tv.tv_sec * SECOND_US + tv.tv_usec;
}

int64_t clock_cpu_us(const struct rusage *usage)
{
    return clock_timeval_us(usage->ru_utime) + clock_timeval_us(usage->ru_stime);
}
