/* library.h - loading NVIDIA's libraries at run time. */
#ifndef GPU_NVIDIA_LIBRARY_H
#define GPU_NVIDIA_LIBRARY_H

#include <dlfcn.h>

#include "base/err.h"
#include "gpu/calls.h"
#include "gpu/nvidia/nvml_api.h"

/* Load a library from `driver_dir`, or by the loader's search if that is "".  Return NULL on
 * failure.  A library is never unloaded: it may have started threads. */
void *nvidia_load(const char *driver_dir, const char *name, struct err *err);

/* Call an NVML function by its own name, with its own prototype.  An older driver that lacks it
 * gives NVML_ERROR_FUNCTION_NOT_FOUND.  The look-up costs far less than any call. */
#define NVML_CALL(library, function, ...)                                                          \
    ({                                                                                             \
        typeof(function) *found_ = (typeof(function) *)dlsym(library, #function);                  \
        nvmlReturn_t returned_ = NVML_ERROR_FUNCTION_NOT_FOUND;                                    \
        gpu_call_begins(#function);                                                                \
        if (found_)                                                                                \
            returned_ = found_(__VA_ARGS__);                                                       \
        gpu_call_ends(returned_);                                                                  \
        returned_;                                                                                 \
    })

/* The same for CUDA, where a function that is missing is "not supported". */
#define CUDA_CALL(library, function, ...)                                                          \
    ({                                                                                             \
        typeof(function) *found_ = (typeof(function) *)dlsym(library, #function);                  \
        found_ ? found_(__VA_ARGS__) : CUDA_ERROR_NOT_SUPPORTED;                                   \
    })
#define CUDA_TRY(library, function, ...) (CUDA_CALL(library, function, __VA_ARGS__) == CUDA_SUCCESS)

/* Take a user's settings for CUDA out of the environment: they could hide a GPU or forbid
 * compiling.  No cache is then written, and we are no client of MPS, whose daemon would stop a
 * user's server to start one for us. */
void nvidia_clear_cuda_variables(void);

/* Return what went wrong and what to do, in the user's terms. */
const char *nvml_explain(nvmlReturn_t code);

#endif
