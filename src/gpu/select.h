/* select.h - which of an inventory's GPUs a command is about.
 *
 * Matching never crosses from one numbering to another: a device file's minor number, an index in
 * the inventory and CUDA's ordinal can all differ for one GPU.
 */
#ifndef GPU_SELECT_H
#define GPU_SELECT_H

#include "gpu/inventory.h"

/* It holds no pointers.  Zero-initialised selects nothing. */
struct gpu_selection {
    struct gpu_choice {
        bool whole;     /* the board, with all its parts that this process may use */
        uint32_t parts; /* a bit for each part that was selected by itself */
    } of[GPU_MAX];      /* beside the inventory's GPUs */
};

/* Add a board, or a part of one. */
void gpu_select(struct gpu_selection *selection, struct gpu_ref ref);

/* Return true if the board, or any part of it, is selected. */
bool gpu_is_selected(const struct gpu_selection *selection, const struct gpu *gpu);

/* Return a bit for each selected part of the GPU. */
uint32_t gpu_selected_parts(const struct gpu_selection *selection, const struct gpu *gpu);

/* Add what a program with this environment could use.  If there are GPUs but it can use none, fail
 * with the reason.  It may call a driver, and may add a problem to the inventory. */
int gpu_select_visible(struct gpu_selection *selection, struct gpu_inventory *inventory,
                       const struct gpu_options *options, char *const *environment,
                       struct err *err);

/* Add the GPUs in a comma-separated list of indexes, PCI addresses, and UUIDs or their starts.
 * Fail if an entry names several GPUs, or with the code ENODEV if it names none. */
int gpu_select_named(struct gpu_selection *selection, const struct gpu_inventory *inventory,
                     const char *names, struct err *err);

/* Find the GPU or MIG slice that a UUID, or the start of one, names.  Return false unless there is
 * exactly one. */
bool gpu_find_uuid(const struct gpu_inventory *inventory, const char *uuid, struct gpu_ref *found);

/* Return true if this is the kind of name that a MIG slice has. */
bool gpu_is_slice_name(const char *name);

#endif
