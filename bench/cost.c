/* bench-cost: measurements that need a finer clock than a shell has.
 *   cpu PID...              microseconds of CPU time that they have used, together
 *   wall COUNT COMMAND...   the median microseconds that a command takes
 */
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

static int64_t cpu_us(char **pids)
{
    int64_t sum_us = 0;

    for (clockid_t clock; *pids; pids++) {
        if (clock_getcpuclockid((pid_t)text_number(*pids).value, &clock) != 0)
            return -1;
        sum_us += clock_read_us(clock);
    }
    return sum_us;
}

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t median_wall_us(size_t count, char **command)
{
    static int64_t times_us[10000];

    count = MIN(count, COUNT_OF(times_us));
    for (size_t i = 0; i < count; i++) {
        int64_t began_us = clock_now_us();
        int status;
        pid_t pid;

        if (posix_spawnp(&pid, command[0], NULL, NULL, command, environ) != 0 ||
            waitpid(pid, &status, 0) < 0 || status != 0)
            return -1;
        times_us[i] = clock_now_us() - began_us;
    }
    qsort(times_us, count, sizeof(*times_us), by_value);
    return times_us[count / 2];
}

int main(int argc, char **argv)
{
    int64_t us = -1;

    if (argc > 2 && strcmp(argv[1], "cpu") == 0)
        us = cpu_us(argv + 2);
    if (argc > 3 && strcmp(argv[1], "wall") == 0)
        us = median_wall_us(text_number(argv[2]).value, argv + 3);
    if (us < 0)
        fputs("bench-cost: wrong usage, or a process failed or has gone\n", stderr);
    else
        printf("%lld\n", (long long)us);
    return us < 0;
}
