/* print-ptx: the kernel that `gpuward check` runs. */
#include <stdio.h>

#include "gpu/health.h"

int main(void)
{
    return fputs(gpu_health_ptx, stdout) < 0;
}
