/* bench-driver: the parts of a prolog that are not ours to speed up.
 *   gpus DRIVER_DIR PCI...   make a probe's calls on each GPU in turn, as deviceQuery would
 *   log ROOT                 read the kernel's log; print its records and the microseconds it took
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "gpu/health.h"
#include "health/kernel_log/history.h"

static bool try_gpu(const char *driver_dir, const char *pci)
{
    static struct gpu_health health;
    struct gpu_options options = {fs_open_root(driver_dir, NULL), -1, driver_dir};
    struct gpu board = {0};

    text_copy(board.pci, sizeof(board.pci), pci);
    gpu_health_read(&options, &board, &health);
    gpu_health_exercise(&options, &board, 0, &health);
    return !driver_errors_any(&health.errors);
}

/* CUDA's choice of device is made once in a process. */
static bool try_gpus(const char *driver_dir, char **pcis)
{
    int status = 0;

    for (; pcis[1] && status == 0; pcis++)
        if (fork() == 0)
            _exit(!try_gpu(driver_dir, *pcis));
        else
            wait(&status);
    return status == 0 && try_gpu(driver_dir, *pcis);
}

int main(int argc, char **argv)
{
    static struct history history;
    int64_t began_us = clock_now_us();

    if (argc > 3 && strcmp(argv[1], "gpus") == 0 && try_gpus(argv[2], argv + 3))
        return puts("PASS") < 0;
    if (argc == 3 && strcmp(argv[1], "log") == 0 &&
        history_read_log(&history, fs_open_root(argv[2], NULL), NULL) == 0)
        return printf("%" PRIu64 " %" PRId64 "\n", history.next_record, clock_now_us() - began_us) <
               0;
    fputs("bench-driver: wrong usage, or it failed\n", stderr);
    return 1;
}
