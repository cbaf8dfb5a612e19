/* session.h - a CUDA context on one GPU, whose calls note their errors. */
#ifndef GPU_NVIDIA_SESSION_H
#define GPU_NVIDIA_SESSION_H

#include "gpu/health_backend.h"
#include "gpu/nvidia/cuda_api.h"

struct nvidia_session {
    void *cuda;
    int root;
    struct driver_errors *errors;
    CUdevice device;
    bool has_context;
    CUresult code; /* of the last call; "not supported" if the library lacks it */
};

/* `uuid` is a board's or a slice's.  It changes the environment, and works once in a process. */
bool nvidia_session_open(struct nvidia_session *session, const struct gpu_options *options,
                         const char *uuid, struct driver_errors *errors);

/* This frees its memory and modules too.  Before CUDA 11, only our exit does. */
void nvidia_session_close(struct nvidia_session *session);

/* Call CUDA by a function's own name and prototype.  True on success; a fault goes to the record of
 * errors. */
#define CUDA_DO(session, function, ...)                                                            \
    ({                                                                                             \
        typeof(function) *found_ = (typeof(function) *)nvidia_session_find(session, #function);    \
        found_ != NULL &&nvidia_session_note(session, found_(__VA_ARGS__));                        \
    })

void *nvidia_session_find(struct nvidia_session *session, const char *function);
bool nvidia_session_note(struct nvidia_session *session, CUresult code);

#endif
