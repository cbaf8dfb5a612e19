/* Three seconds of arithmetic on a GPU, for scripts/demo.  It builds with nvcc or hipcc. */
#include <stdio.h>
#include <time.h>

#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define cudaDeviceSynchronize hipDeviceSynchronize
#define cudaGetLastError hipGetLastError
#endif

__device__ float sink;

__global__ void work(float x)
{
    x += threadIdx.x;
    for (int i = 0; i < 100000; i++)
        x = x * 0.999f + 1;
    if (x < 0)
        sink = x;
}

int main(void)
{
    for (time_t end = time(NULL) + 3; time(NULL) <= end;) {
        work<<<4096, 256>>>(1);
        if (cudaGetLastError() != 0 || cudaDeviceSynchronize() != 0) {
            fputs("the demo's kernel did not run on this GPU\n", stderr);
            break;
        }
    }
    return 0;
}
