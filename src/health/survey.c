/* Taking the survey, and numbering its GPUs as slurmd does.  That number is a place in slurmd's own
 * list: it is neither the device file's minor number nor NVML's index. */
#include "health/survey.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/text.h"

void survey_take(const struct settings *settings, bool ask_driver, struct survey *survey)
{
    AUTO_CLOSE int root = fs_open_root(settings->sys_root, NULL);
    AUTO_CLOSE int proc = fs_open_root("/proc", NULL);

    if (node_gres_read(settings->slurm_conf, settings_node_name(), &survey->gres, NULL) != 0)
        survey->gres = (struct node_gres){0};
    gpu_census_take(&(struct gpu_options){root, proc, settings->driver_dir},
                    MAX(settings->expected_gpus.value, survey->gres.expected.value), ask_driver,
                    &survey->census);
    survey->head.unused = (GPU_MAX - survey->census.count) * sizeof(*survey->census.boards);
}

static bool is_same_device(int root, const char *one, const char *other)
{
    struct stat left, right;

    return *one && *other && fstatat(root, one + 1, &left, 0) == 0 &&
           fstatat(root, other + 1, &right, 0) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

static const struct gpu_board *find_by_file(const struct gpu_census *census, int root,
                                            const char *file)
{
    const struct gpu_board *end = census->boards + census->count;

    for (const struct gpu_board *board = census->boards; board < end; board++)
        if (strcmp(board->device, file) == 0 || strcmp(board->other_device, file) == 0)
            return board;
    for (const struct gpu_board *board = census->boards; board < end; board++)
        if (is_same_device(root, board->device, file) ||
            is_same_device(root, board->other_device, file))
            return board;
    return NULL;
}

static bool is_listed(const struct survey *survey, int root, const struct gpu_board *board)
{
    for (size_t i = 0; i < survey->gres.file_count; i++)
        if (find_by_file(&survey->census, root, survey->gres.files[i]) == board)
            return true;
    return survey->gres.file_count == 0;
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

static size_t list_detected(const struct survey *survey, int root, const char *types,
                            struct offered offered[NODE_GRES_MAX])
{
    size_t count = 0;

    for (size_t i = 0; i < survey->census.count; i++) {
        const struct gpu_board *board = &survey->census.boards[i];

        if (!board->driven || !is_listed(survey, root, board) || !is_of_a_type(types, board))
            continue;
        for (size_t k = 0; k < MAX(board->slice_count, 1) && count < NODE_GRES_MAX; k++)
            offered[count++] = (struct offered){{board, *board->slices[k] ? 1U << k : 0}, ""};
    }
    return count;
}

/* Of more GPUs than slurm.conf promises, slurmd keeps those of its types, and the first by file. */
static size_t offer_detected(const struct survey *survey, int root,
                             struct offered offered[NODE_GRES_MAX])
{
    const struct node_gres *gres = &survey->gres;
    size_t count = list_detected(survey, root, "", offered);

    if (gres->expected.known && count > gres->expected.value &&
        list_detected(survey, root, gres->types, offered) >= gres->expected.value)
        count = list_detected(survey, root, gres->types, offered);
    else
        count = list_detected(survey, root, "", offered);
    qsort(offered, count, sizeof(*offered), by_file);
    count = gres->expected.known ? MIN(count, gres->expected.value) : count;
    if (gres->order != GRES_ORDER_BY_FILE)
        qsort(offered, count, sizeof(*offered), by_bus);
    return count;
}

size_t survey_offered(const struct survey *survey, int root, struct offered offered[NODE_GRES_MAX])
{
    const struct node_gres *gres = &survey->gres;
    const struct gpu_census *census = &survey->census;
    bool amd = census->count > 0 && census->boards[0].maker == GPU_BY_AMD;

    if (gres->order != GRES_ORDER_AS_LISTED || (gres->file_count == 0 && amd))
        return offer_detected(survey, root, offered);

    /* Without Slurm's files, the usual File=/dev/nvidia[0-N] is assumed. */
    size_t count = gres->file_count > 0 ? gres->file_count : GPU_MAX;
    for (size_t i = 0; i < count; i++) {
        if (gres->file_count > 0)
            text_copy(offered[i].file, sizeof(offered[i].file), gres->files[i]);
        else
            text_format(offered[i].file, sizeof(offered[i].file), "/dev/nvidia%zu", i);
        offered[i].choice = (struct choice){find_by_file(census, root, offered[i].file), 0};
    }
    return count;
}
