/* How CUDA's runtime finds the driver's functions, this one among them. */
#include "preload/accounts.h"

static CUresult swap_in_wrapper(CUresult code, void **function)
{
    if (code == CUDA_SUCCESS && accounts_apply())
        *function = driver_wrapper_for(*function);
    return code;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    driver_bind(NULL);
    return swap_in_wrapper(driver.cuGetProcAddress(name, function, version, flags), function);
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    driver_bind(NULL);
    return swap_in_wrapper(driver.cuGetProcAddress_v2(name, function, version, flags, status),
                           function);
}
