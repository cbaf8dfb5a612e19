#include "job/slurm_gpus.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

static bool is_same_device(int root, const char *one, const char *other)
{
    struct stat left, right;

    return *one && *other && fstatat(root, one + 1, &left, 0) == 0 &&
           fstatat(root, other + 1, &right, 0) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

/* The driver gives its first three numbers to itself, and then to each GPU, by its minor number,
 * those of 15 GPU instances with 8 compute instances each.  /proc/driver/nvidia-caps/mig-minors has
 * the table. */
static const struct gpu_board *find_by_instance(const struct gpu_census *census, uint64_t number)
{
    enum { FIRST = 3, PER_GPU = 15 * (1 + 8) };
    char device[sizeof(census->boards->device)];

    text_format(device, sizeof(device), "/dev/nvidia%" PRIu64, (number - FIRST) / PER_GPU);
    for (size_t i = 0; i < census->count; i++)
        if (census->boards[i].slice_count > 0 && strcmp(census->boards[i].device, device) == 0)
            return &census->boards[i];
    return NULL;
}

static const struct gpu_board *find_by_file(const struct node_facts *node, const char *file)
{
    const struct gpu_census *census = node->census;
    const struct gpu_board *end = census->boards + census->count;
    struct reading instance = text_number(text_after(file, NODE_GRES_MIG_FILE) ?: "");

    if (instance.known)
        return find_by_instance(census, instance.value);
    for (const struct gpu_board *board = census->boards; board < end; board++)
        if (strcmp(board->device, file) == 0 || strcmp(board->other_device, file) == 0)
            return board;
    for (const struct gpu_board *board = census->boards; board < end; board++)
        if (is_same_device(node->root, board->device, file) ||
            is_same_device(node->root, board->other_device, file))
            return board;
    return NULL;
}

/* What slurm.conf promises beyond the lines of gres.conf, slurmd takes from those it detects. */
static bool may_be_taken(const struct node_facts *node, const struct gpu_board *board)
{
    for (size_t i = 0; i < node->gres->file_count; i++)
        if (find_by_file(node, node->gres->files[i]) == board)
            return true;
    return node->gres->file_count < MAX(node->gres->expected.value, 1);
}

/* Slurm takes a type to be any part of the model's name, with underscores for its blanks. */
static bool is_of_a_type(const char *types, const struct gpu_board *board)
{
    char model[sizeof(board->model)], type[64];

    for (char *at = text_copy(model, sizeof(model), board->model); *at; at++)
        *at = (char)(*at == ' ' ? '_' : *at);
    while (text_take_entry(&types, type, sizeof(type)))
        if (strcasestr(model, type))
            return true;
    return board->slice_count > 0;
}

static int by_file(const void *a, const void *b)
{
    const struct choice *left = &((const struct offered *)a)->choice,
                        *right = &((const struct offered *)b)->choice;

    return strverscmp(left->board->device, right->board->device)
               ?: (left->slices > right->slices) - (left->slices < right->slices);
}

static int by_bus(const void *a, const void *b)
{
    const struct gpu_board *left = ((const struct offered *)a)->choice.board,
                           *right = ((const struct offered *)b)->choice.board;

    return left != right ? (left > right) - (left < right) : by_file(a, b);
}

static size_t list_detected(const struct node_facts *node, const char *types,
                            struct offered offered[NODE_GRES_MAX])
{
    size_t count = 0;

    for (size_t i = 0; i < node->census->count; i++) {
        const struct gpu_board *board = &node->census->boards[i];

        if (!board->driven || !may_be_taken(node, board) || !is_of_a_type(types, board))
            continue;
        for (size_t k = 0; k < MAX(board->slice_count, 1) && count < NODE_GRES_MAX; k++)
            offered[count++] = (struct offered){{board, *board->slices[k] ? 1U << k : 0}, ""};
    }
    return count;
}

/* Of more GPUs than slurm.conf promises, slurmd keeps those of its types, and the first by file. */
static size_t offer_detected(const struct node_facts *node, struct offered offered[NODE_GRES_MAX])
{
    const struct node_gres *gres = node->gres;
    size_t count = list_detected(node, "", offered);

    if (gres->expected.known && count > gres->expected.value &&
        list_detected(node, gres->types, offered) >= gres->expected.value)
        count = list_detected(node, gres->types, offered);
    else
        count = list_detected(node, "", offered);
    qsort(offered, count, sizeof(*offered), by_file);
    count = gres->expected.known ? MIN(count, gres->expected.value) : count;
    if (gres->order != GRES_ORDER_BY_FILE)
        qsort(offered, count, sizeof(*offered), by_bus);
    return count;
}

size_t offered_list(const struct node_facts *node, struct offered offered[NODE_GRES_MAX])
{
    const struct node_gres *gres = node->gres;
    const struct gpu_census *census = node->census;
    bool by_drm = census->count > 0 && (census->boards[0].maker == GPU_BY_AMD ||
                                        text_after(census->boards[0].device, "/dev/dri/"));

    if (gres->order != GRES_ORDER_AS_LISTED || (gres->file_count == 0 && by_drm))
        return offer_detected(node, offered);

    /* Without Slurm's files, the usual File=/dev/nvidia[0-N] is assumed. */
    size_t count = gres->file_count > 0 ? gres->file_count : GPU_MAX;
    for (size_t i = 0; i < count; i++) {
        if (gres->file_count > 0)
            text_copy(offered[i].file, sizeof(offered[i].file), gres->files[i]);
        else
            text_format(offered[i].file, sizeof(offered[i].file), "/dev/nvidia%zu", i);
        offered[i].choice = (struct choice){find_by_file(node, offered[i].file), 0};
    }
    return count;
}
