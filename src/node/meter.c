#include "node/meter_sources.h"

#include <errno.h>

#include "base/fs.h"
#include "base/text.h"

const struct meter_source meter_sources[] = {
    {"rapl", "CPU and DRAM energy", meter_find_rapl},
    {"cray", "Cray node energy", meter_find_cray},
    {"hwmon", "Node power meter", meter_find_hwmon},
    {"infiniband", "InfiniBand traffic", meter_find_infiniband},
    {"ethernet", "Ethernet traffic", meter_find_ethernet},
    {"lustre", "Lustre traffic", meter_find_lustre},
};
const size_t meter_source_count = COUNT_OF(meter_sources);

static bool is_refusal(const struct err *err)
{
    return err->code == EACCES || err->code == EPERM;
}

static struct reading read_input(const struct meter_input *input)
{
    char text[8192];

    if (fs_reread(input->fd, text, sizeof(text)) <= 0)
        return (struct reading){0};
    return input->parse(text);
}

static void close_inputs(struct meter *meter)
{
    for (size_t i = 0; i < meter->input_count; i++)
        fs_close(&meter->inputs[i].fd);
}

/* Open each file as an input, and fail unless it gives a number.  The caller closes them even
 * then. */
static int open_inputs(struct meter *meter, int root, const char *dir,
                       const struct meter_file *files, size_t count, struct err *err)
{
    for (size_t i = 0; i < count; i++) {
        struct meter_input *input = &meter->inputs[meter->input_count];

        meter->input_count++;
        input->parse = files[i].parse;
        input->fd = fs_open(root, dir, files[i].name, err);
        if (input->fd < 0)
            return -1;
        if (!read_input(input).known)
            return err_set(err, 0, "/%s/%s holds no usable number", dir, files[i].name);
    }
    return 0;
}

struct meter *meter_add(struct meter_list *list, int root, const char *dir, const char *name,
                        const char *covers, const struct meter_file *files, size_t count,
                        struct err *err)
{
    struct meter meter = {.covers = covers};
    struct meter *slot = NULL;
    struct err why = {.code = ENOMEM, .text = "out of memory"};

    text_copy(meter.name, sizeof(meter.name), name);
    if (open_inputs(&meter, root, dir, files, count, &why) == 0)
        slot = array_push(&list->meters, &list->count, sizeof(*slot));
    if (slot) {
        *slot = meter;
        return slot;
    }
    close_inputs(&meter);
    if (!is_refusal(err))
        *err = why;
    return NULL;
}

int meter_find(const struct meter_source *source, int root, struct meter_list *list,
               struct err *err)
{
    size_t before = list->count;

    *err = (struct err){0};
    source->find(root, list, err);
    for (size_t i = before; i < list->count; i++)
        list->meters[i].source = source->id;
    if (list->count > before)
        return 0;
    if (is_refusal(err))
        text_append(err->text, sizeof(err->text), "; an administrator can make it readable");
    else if (err->code == ENOENT || !err->text[0])
        *err = (struct err){.code = ENOENT, .text = "this node has none"};
    return -1;
}

void meter_list_free(struct meter_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        close_inputs(&list->meters[i]);
    free(list->meters);
    *list = (struct meter_list){0};
}

void meter_update(struct meter *meter, int64_t now_us)
{
    for (size_t i = 0; i < meter->input_count; i++)
        counter_update(&meter->inputs[i].counter, read_input(&meter->inputs[i]), now_us);
}
