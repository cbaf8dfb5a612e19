/* clock.h - time, always as signed microseconds. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

#define MS_US INT64_C(1000)
#define SECOND_US INT64_C(1000000)
#define NEVER_US INT64_MAX

/* Return the time on the monotonic clock, which all processes of a node share. */
int64_t clock_now_us(void);

/* Return the time on any clock, or -1 if it cannot be read. */
int64_t clock_read_us(clockid_t clock);

/* Return the first instant after `now_us` on the grid that starts at `origin_us`. */
int64_t clock_next_tick_us(int64_t origin_us, int64_t period_us, int64_t now_us);

/* Sleep until an instant of the monotonic clock, or for so long.  No signal cuts it short. */
void clock_sleep_until(int64_t deadline_us);
void clock_sleep_for(int64_t us);

/* These convert microseconds to and from the system's structures. */
struct timespec clock_timespec(int64_t us);
int64_t clock_timeval_us(struct timeval tv);

/* Return user plus system time. */
int64_t clock_cpu_us(const struct rusage *usage);

/* Convert microseconds to seconds. */
static inline double clock_seconds(int64_t us)
{
    return (double)us / 1e6;
}

#endif
