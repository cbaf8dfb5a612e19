/* cuda_api.h - the part of NVIDIA's CUDA driver library that we call.  The rules of nvml_api.h
 * hold here too. */
#ifndef GPU_CUDA_API_H
#define GPU_CUDA_API_H

typedef enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_DEVICE = 101,
} CUresult;

typedef int CUdevice;

CUresult cuInit(unsigned int flags);
CUresult cuDeviceGetCount(int *count);
CUresult cuDeviceGet(CUdevice *device, int ordinal);
CUresult cuDeviceGetPCIBusId(char *pci, int length, CUdevice device);

#endif
