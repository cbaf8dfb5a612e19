/* gpu_reader.h - the child that keeps the driver open for `watch` and `top`.  It makes no CUDA
 * context.
 *
 * The parent sends a struct reader_order for each reading.  The child answers with a struct
 * reader_answer, and then its three arrays in the order of their counts.
 */
#ifndef LIVE_COLLECT_GPU_READER_H
#define LIVE_COLLECT_GPU_READER_H

#include "gpu/energy.h"
#include "gpu/processes.h"
#include "live/view.h"
#include "settings/settings.h"

#define READER_NO_ANSWER "the GPU driver did not answer, or crashed its caller"

/* A process that the driver lists on one of the view's GPUs. */
struct listed_process {
    size_t gpu;
    struct gpu_process process;
};

/* A board's energy since `watch` began, which one child hands on to the next. */
struct board_energy {
    char pci[GPU_PCI_SIZE];
    struct energy energy;
    uint64_t base_uj; /* its counter when it was first read */
};

/* What the child starts from. */
struct reader_plan {
    const struct settings *settings;
    int64_t interval_us; /* between readings */
    struct board_energy *energies;
    size_t energy_count;
};

struct reader_order {
    int64_t patience_us; /* a GPU whose call takes longer is reported as hung */
};

struct reader_answer {
    size_t gpu_count, process_count, energy_count;
    bool any_hung;      /* a call is still under way, so the child may not be able to exit */
    bool any_unread;    /* some GPU gave no list of processes; a new child might get one */
    struct err failure; /* why there are no figures at all; "" if there are */
    struct err trouble; /* why the driver cannot reach some GPU, if it has said; else "" */
};

/* The main function of the child; `plan` is a struct reader_plan. */
void gpu_reader_main(int fd, void *plan);

#endif
