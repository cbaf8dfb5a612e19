/* nvidia_library.h - loading NVIDIA's libraries at run time. */
#ifndef GPU_NVIDIA_LIBRARY_H
#define GPU_NVIDIA_LIBRARY_H

#include <dlfcn.h>

#include "base/err.h"
#include "gpu/calls.h"
#include "gpu/nvml_api.h"

/* From `driver_dir`, or by the loader's search if that is "".  NULL on failure.  A library is never
 * unloaded: it may have started threads. */
void *nvidia_load(const char *driver_dir, const char *name, struct err *err);

/* Call an NVML function by its own name, with its own prototype.  An older driver that lacks it
 * gives NVML_ERROR_FUNCTION_NOT_FOUND.  The look-up costs far less than any call. */
#define NVML_CALL(library, function, ...)                                                          \
    ({                                                                                             \
        typeof(function) *found_ = (typeof(function) *)dlsym(library, #function);                  \
        gpu_call_begins(#function);                                                                \
        nvmlReturn_t returned_ = found_ ? found_(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND;     \
        gpu_call_ends(returned_ == NVML_SUCCESS);                                                  \
        returned_;                                                                                 \
    })

/* The same for CUDA; true on success. */
#define CUDA_TRY(library, function, ...)                                                           \
    ({                                                                                             \
        typeof(function) *found_ = (typeof(function) *)dlsym(library, #function);                  \
        found_ != NULL &&found_(__VA_ARGS__) == CUDA_SUCCESS;                                      \
    })

/* What went wrong and what to do, in the user's terms. */
const char *nvml_explain(nvmlReturn_t code);

#endif
