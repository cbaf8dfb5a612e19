/* bench-start VARIABLE PROGRAM: microseconds that the program takes without the variable and with
 * it.  They take turns, so that the machine's mood is the same for both, and each is a median. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/clock.h"

enum { RUNS = 3001 };

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

int main(int argc, char **argv)
{
    static int64_t times_us[2][RUNS];

    for (size_t i = 0; i < 2 * RUNS; i++) {
        int64_t began_us = clock_now_us();
        int status;
        pid_t pid;

        if (argc < 3 ||
            posix_spawn(&pid, argv[2], NULL, NULL, argv + 2,
                        (char *[]){i % 2 ? argv[1] : NULL, NULL}) != 0 ||
            waitpid(pid, &status, 0) < 0 || status != 0)
            return 1;
        times_us[i % 2][i / 2] = clock_now_us() - began_us;
    }
    for (size_t with = 0; with < 2; with++) {
        qsort(times_us[with], RUNS, sizeof(int64_t), by_value);
        printf("%lld%c", (long long)times_us[with][RUNS / 2], with ? '\n' : ' ');
    }
    return 0;
}
