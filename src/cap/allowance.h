/* allowance.h - how much of each GPU's memory a job may have.  No I/O happens here. */
#ifndef CAP_ALLOWANCE_H
#define CAP_ALLOWANCE_H

#include "cap/store.h"
#include "gpu/gpu.h"

/* A GPU, or a MIG slice, as Slurm hands it out.  It holds no pointers. */
struct cap_device {
    struct reading index;                 /* Slurm's; unknown if it is not among those */
    uint8_t other_indexes[GPU_MAX_PARTS]; /* Slurm's for its further partitions */
    size_t other_index_count;
    unsigned number; /* for people */
    char uuid[GPU_UUID_SIZE], pci[GPU_PCI_SIZE];
    struct reading usable_bytes;
    uint64_t parts[SHARING_KIND_COUNT]; /* that the site divides it into */
    bool runs_cuda, is_slice;
};

struct allowance {
    bool granted;
    uint64_t parts, of;         /* the job has so many of so many parts of the GPU */
    struct reading share_bytes; /* unknown if the GPU's size or its number of parts is */
    struct reading cap_bytes; /* unknown if nothing limits the job there; 0 unless it is granted */
};

/* Return the device as this job has it: under the index of a partition that it was given, if any,
 * and with the size that was stored for it.  Inside a job with a hard limit, the driver gives that
 * limit as the GPU's size. */
struct cap_device cap_device_for_job(const struct job_cap *cap, const struct cap_device *device);

/* Return what the job may have of this device: the lower of its share and its --gpu-mem. */
struct allowance allowance_of(const struct job_cap *cap, const struct cap_device *device);

/* Write what sets the cap, such as "share of 2 of 8 shards" or "--gpu-mem", and return `text`. */
char *allowance_name(const struct job_cap *cap, const struct allowance *allowance, char *text,
                     size_t size);

/* Write a sentence on how to get more, and return `text`. */
char *allowance_advice(const struct job_cap *cap, const struct allowance *allowance, char *text,
                       size_t size);

/* Return 0 if `asked_bytes` fits the job's share of the device, or if that share is unknown.
 * Otherwise return -1, with what to ask for instead. */
int allowance_check(const struct job_cap *cap, const struct cap_device *device,
                    uint64_t asked_bytes, struct err *err);

#endif
