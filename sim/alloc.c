/* gpusim-alloc: take GPU memory through CUDA's driver API, as a list of actions says. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "gpu/nvidia/cuda_memory_api.h"

enum { EXIT_USAGE = 64, MAX_HELD = 64 };

static CUdevice device;
static CUdeviceptr held[MAX_HELD];
static size_t held_count;

static _Noreturn void usage(void)
{
    fputs("usage: gpusim-alloc ACTION...\n"
          "  device N      use this device from now on (default: 0)\n"
          "  alloc SIZE    allocate, or exit with CUDA's code: 2 for out of memory\n"
          "  try SIZE      allocate, and go on either way\n"
          "  free          free the latest allocation\n"
          "  info          print cuMemGetInfo, in MiB\n"
          "  hold SECONDS  wait\n"
          "  touch FILE    make this file\n"
          "  await FILE    wait until it exists\n",
          stderr);
    exit(EXIT_USAGE);
}

static CUresult enter_device(void)
{
    CUcontext context;

    return cuInit(0) ?: cuDevicePrimaryCtxRetain(&context, device) ?: cuCtxSetCurrent(context);
}

static const char *outcome(CUresult code)
{
    return code == CUDA_SUCCESS               ? "ok"
           : code == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory"
                                              : "failed";
}

static CUresult choose(const char *number)
{
    device = (CUdevice)strtol(number, NULL, 10);
    return CUDA_SUCCESS;
}

static CUresult allocate(const char *size)
{
    uint64_t bytes;

    if (units_parse_size(size, &bytes, NULL) != 0 || held_count == MAX_HELD)
        usage();

    CUresult code = enter_device() ?: cuMemAlloc_v2(&held[held_count], bytes);
    held_count += code == CUDA_SUCCESS;
    printf("%s: %s\n", size, outcome(code));
    return code;
}

static CUresult try_to_allocate(const char *size)
{
    allocate(size);
    return CUDA_SUCCESS;
}

static CUresult free_latest(const char *nothing)
{
    (void)nothing;
    return held_count > 0 ? cuMemFree_v2(held[--held_count]) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult print_info(const char *nothing)
{
    size_t free_bytes = 0, total_bytes = 0;
    CUresult code = enter_device() ?: cuMemGetInfo_v2(&free_bytes, &total_bytes);

    (void)nothing;
    if (code == CUDA_SUCCESS)
        printf("free %zu of %zu\n", free_bytes / MIB, total_bytes / MIB);
    return code;
}

static CUresult hold(const char *seconds)
{
    clock_sleep_for((int64_t)(strtod(seconds, NULL) * 1e6));
    return CUDA_SUCCESS;
}

static CUresult touch(const char *path)
{
    FILE *file = fopen(path, "ae");

    return file && fclose(file) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult await(const char *path)
{
    while (access(path, F_OK) != 0)
        hold("0.01");
    return CUDA_SUCCESS;
}

static const struct action {
    const char *name;
    bool has_operand;
    CUresult (*run)(const char *operand);
} actions[] = {
    {"device", true, choose},     {"alloc", true, allocate},   {"try", true, try_to_allocate},
    {"free", false, free_latest}, {"info", false, print_info}, {"hold", true, hold},
    {"touch", true, touch},       {"await", true, await},
};

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc < 2)
        usage();
    for (char **word = argv + 1; *word; word++) {
        const struct action *action = actions;

        while (action < actions + COUNT_OF(actions) && strcmp(action->name, *word) != 0)
            action++;
        if (action == actions + COUNT_OF(actions) || (action->has_operand && !*++word))
            usage();

        CUresult code = action->run(*word);
        if (code != CUDA_SUCCESS) {
            fprintf(stderr, "gpusim-alloc: %s: CUDA error %d\n", action->name, code);
            return MIN((int)code, 255);
        }
    }
    return 0;
}
