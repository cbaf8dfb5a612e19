/* session.h - a CUDA context on one GPU, whose calls note their errors. */
#ifndef GPU_NVIDIA_SESSION_H
#define GPU_NVIDIA_SESSION_H

#include "gpu/nvidia/cuda_api.h"
#include "gpu/nvidia/nvidia.h"

struct nvidia_session {
    void *cuda;
    int root;
    struct driver_errors *errors;
    CUdevice device;
    bool has_context;
    CUresult code; /* of the last call; "not supported" if the library lacks it */
};

/* Make a context on the board or slice with this UUID.  On failure, note the fault in `errors` and
 * return false.  It changes the environment, and works once in a process. */
bool nvidia_session_open(struct nvidia_session *session, const struct gpu_options *options,
                         const char *uuid, struct driver_errors *errors);

/* Release the context, if there is one, and with it its memory and modules.  Before CUDA 11, only
 * our exit frees those. */
void nvidia_session_close(struct nvidia_session *session);

/* Call CUDA by a function's own name and prototype.  The value is true on success.  A fault goes to
 * session->errors. */
#define CUDA_DO(session, function, ...)                                                            \
    ({                                                                                             \
        typeof(function) *found_ = (typeof(function) *)nvidia_session_find(session, #function);    \
        bool worked_ = false;                                                                      \
        if (found_)                                                                                \
            worked_ = nvidia_session_note(session, found_(__VA_ARGS__));                           \
        worked_;                                                                                   \
    })

/* For CUDA_DO(): return the function, and note that its call begins.  If the library lacks it, note
 * that fault and return NULL. */
void *nvidia_session_find(struct nvidia_session *session, const char *function);

/* For CUDA_DO(): note the end of the call, and the fault that `code` stands for.  Return true if
 * there is none. */
bool nvidia_session_note(struct nvidia_session *session, CUresult code);

#endif
