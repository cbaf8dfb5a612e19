/* Which GPUs NVIDIA's driver has: by its files in /proc, and by its library. */
#include "gpu/nvidia/nvidia.h"

#include <inttypes.h>
#include <string.h>

#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"
#include "gpu/isolation.h"

enum { INFORMATION_SIZE = 2048 };

/* One question about one GPU.  Both its file and the library go to the GPU itself for the answer,
 * so either hangs if the GPU does. */
struct question {
    struct isolated_call call;
    int root;
    struct driver_errors *errors;
    struct driver_errors own_errors; /* for a call that may be left behind */

    char folder[GPU_PCI_SIZE]; /* in NVIDIA_PROC_GPUS; or else: */
    void *nvml;
    unsigned index;

    struct gpu answer;
    bool is_excluded;  /* by the site, with NVreg_ExcludedGpus */
    nvmlReturn_t code; /* from asking for its handle */
};

struct questions {
    struct question *of[GPU_MAX];
    size_t count;
};

/* Add a question that `work` answers.  Return NULL if there is no room. */
static struct question *add_question(struct questions *questions, struct gpu_inventory *inventory,
                                     int root, void (*work)(void *question))
{
    struct question *question = NULL;

    if (questions->count < GPU_MAX)
        question = array_new(1, sizeof(*question));
    if (!question) {
        inventory_problem(inventory, "no room for more than %zu GPUs", questions->count);
        return NULL;
    }
    question->call = (struct isolated_call){.work = work, .arg = question};
    question->root = root;
    question->errors = &inventory->errors;
    questions->of[questions->count++] = question;
    return question;
}

/* Ask them all.  With `skips_hung`, those that stay unanswered are replaced by NULL, and their
 * memory is left to the threads that are stuck with them. */
static void ask_all(struct questions *questions, bool skips_hung)
{
    struct isolated_call *calls[GPU_MAX];

    if (!skips_hung || questions->count < 2) {
        for (size_t i = 0; i < questions->count; i++)
            questions->of[i]->call.work(questions->of[i]);
        return;
    }
    for (size_t i = 0; i < questions->count; i++) {
        questions->of[i]->errors = &questions->of[i]->own_errors;
        calls[i] = &questions->of[i]->call;
    }
    isolated_run(calls, questions->count);
    isolated_await_most(calls, questions->count);
    for (size_t i = 0; i < questions->count; i++)
        if (!isolated_is_over(calls[i]))
            questions->of[i] = NULL;
}

static void free_questions(struct questions *questions)
{
    for (size_t i = 0; i < questions->count; i++)
        free(questions->of[i]);
}

static void set_file(struct gpu *gpu, int root, unsigned minor)
{
    text_format(gpu->device, sizeof(gpu->device), NVIDIA_FILE "%u", minor);
    if (gpu_file_allowed(root, gpu->device))
        gpu->state = GPU_WORKING;
    else
        gpu->state = GPU_DENIED;
}

static bool has_mig_instances(int root, unsigned minor)
{
    AUTO_NAMES struct fs_names instances = {0};
    char dir[FS_PATH_SIZE];

    text_format(dir, sizeof(dir), "proc/driver/nvidia/capabilities/gpu%u/mig", minor);
    fs_list(root, dir, "gi", &instances, NULL);
    return instances.count > 0;
}

/* Read a GPU's file in /proc, and return true if it says that the site has excluded the GPU. */
static bool read_information(int root, const char *folder, char text[INFORMATION_SIZE])
{
    char dir[FS_PATH_SIZE];

    text_format(dir, sizeof(dir), NVIDIA_PROC_GPUS "/%s", folder);
    fs_read(root, dir, "information", text, INFORMATION_SIZE, NULL);
    return text_after(text_or(text_field(text, "GPU Excluded:"), ""), "Yes") != NULL;
}

bool nvidia_computes(int root, const char *pci, const char *class)
{
    char text[INFORMATION_SIZE];

    return text_after(class, "0x03") && !read_information(root, pci, text);
}

static void answer_from_file(void *arg)
{
    struct question *question = arg;
    struct gpu *gpu = &question->answer;
    char text[INFORMATION_SIZE];

    question->is_excluded = read_information(question->root, question->folder, text);
    text_trim(text_copy_field(gpu->model, sizeof(gpu->model), text, "Model:"));
    text_trim(text_copy_field(gpu->uuid, sizeof(gpu->uuid), text, "GPU UUID:"));

    struct reading minor = text_field_number(text, "Device Minor:");
    gpu->state = GPU_NO_DRIVER;
    if (!minor.known)
        return;
    set_file(gpu, question->root, (unsigned)minor.value);
    gpu->parts_hidden = has_mig_instances(question->root, (unsigned)minor.value);
}

void nvidia_read_files(struct gpu_inventory *inventory, const struct gpu_options *options,
                       const struct inventory_request *request)
{
    AUTO_NAMES struct fs_names folders = {0};
    struct questions questions = {0};
    char addresses[GPU_MAX][GPU_PCI_SIZE];

    driver_note_call(&inventory->errors, "/" NVIDIA_PROC_GPUS);
    fs_list(options->root, NVIDIA_PROC_GPUS, "", &folders, NULL);
    for (size_t i = 0; i < folders.count && questions.count < GPU_MAX; i++) {
        if (!gpu_parse_pci(folders.names[i], addresses[questions.count]))
            continue;

        struct question *question =
            add_question(&questions, inventory, options->root, answer_from_file);
        if (question)
            text_copy(question->folder, sizeof(question->folder), folders.names[i]);
    }
    ask_all(&questions, request->skips_hung);

    for (size_t i = 0; i < questions.count; i++) {
        const struct question *question = questions.of[i];

        if (question && question->is_excluded)
            continue;

        struct gpu *gpu = inventory_add(inventory, GPU_VENDOR_NVIDIA, addresses[i]);
        if (!gpu)
            break;
        if (!question) {
            gpu->state = GPU_HUNG;
            continue;
        }
        *gpu = question->answer;
        gpu->vendor = GPU_VENDOR_NVIDIA;
        text_copy(gpu->pci, sizeof(gpu->pci), addresses[i]);
    }
    free_questions(&questions);
}

static void describe_slice(struct nvml_device slice, struct gpu_part *part)
{
    unsigned id;

    *part = (struct gpu_part){.allowed = true};
    NVML_CALL_ON(slice, nvmlDeviceGetUUID, part->uuid, sizeof(part->uuid));
    if (NVML_CALL_ON(slice, nvmlDeviceGetGpuInstanceId, &id) != NVML_SUCCESS)
        return;
    part->instance = reading_of(id);
    if (NVML_CALL_ON(slice, nvmlDeviceGetComputeInstanceId, &id) == NVML_SUCCESS)
        part->compute_instance = reading_of(id);
}

static void describe_slices(struct nvml_device board, struct gpu *gpu)
{
    struct nvml_device slices[GPU_MAX_PARTS];
    unsigned mode = NVML_DEVICE_MIG_DISABLE;
    unsigned pending;

    NVML_CALL_ON(board, nvmlDeviceGetMigMode, &mode, &pending);

    /* The driver hides the slices that our cgroup may not open. */
    gpu->parts_hidden = mode == NVML_DEVICE_MIG_ENABLE;
    gpu->part_count = 0;
    if (gpu->parts_hidden)
        nvml_list_slices(board, slices, &gpu->part_count);
    for (size_t i = 0; i < gpu->part_count; i++)
        describe_slice(slices[i], &gpu->parts[i]);
}

void nvidia_describe(struct nvml_device board, int root, struct gpu *gpu,
                     struct driver_errors *errors)
{
    nvmlPciInfo_t address = {0};
    unsigned minor;

    driver_note_call(errors, "nvmlDeviceGetPciInfo_v3");
    if (nvml_note(errors, NVML_CALL_ON(board, nvmlDeviceGetPciInfo_v3, &address)))
        gpu_format_pci(gpu->pci, address.domain, address.bus, address.device, 0);

    driver_note_call(errors, "asking for a GPU's name and slices");
    NVML_CALL_ON(board, nvmlDeviceGetName, gpu->model, sizeof(gpu->model));
    NVML_CALL_ON(board, nvmlDeviceGetUUID, gpu->uuid, sizeof(gpu->uuid));
    gpu->state = GPU_WORKING;
    if (NVML_CALL_ON(board, nvmlDeviceGetMinorNumber, &minor) == NVML_SUCCESS)
        set_file(gpu, root, minor);
    describe_slices(board, gpu);
}

static void answer_from_library(void *arg)
{
    struct question *question = arg;
    struct nvml_device board = {.nvml = question->nvml};

    driver_note_call(question->errors, "nvmlDeviceGetHandleByIndex_v2");
    question->code =
        NVML_CALL(board.nvml, nvmlDeviceGetHandleByIndex_v2, question->index, &board.handle);
    if (nvml_note(question->errors, question->code))
        nvidia_describe(board, question->root, &question->answer, question->errors);
    else if (question->code == NVML_ERROR_NO_PERMISSION)
        question->answer.state = GPU_DENIED;
    else
        question->answer.state = GPU_LOST;
}

static void replace_if_known(char *to, size_t size, const char *text)
{
    if (text[0])
        text_copy(to, size, text);
}

/* Lay what the library said of a GPU over what its file said. */
static void take_answer(struct gpu *gpu, const struct gpu *answer, unsigned index)
{
    gpu->driver_index = reading_of(index);
    gpu->state = answer->state;
    replace_if_known(gpu->model, sizeof(gpu->model), answer->model);
    replace_if_known(gpu->uuid, sizeof(gpu->uuid), answer->uuid);
    replace_if_known(gpu->device, sizeof(gpu->device), answer->device);
    gpu->parts_hidden = answer->parts_hidden;
    gpu->part_count = answer->part_count;
    memcpy(gpu->parts, answer->parts, answer->part_count * sizeof(gpu->parts[0]));
}

/* Return true for a GPU that the files show, and that the library has not given an address for. */
static bool is_unclaimed(const struct gpu *gpu)
{
    return gpu->vendor == GPU_VENDOR_NVIDIA && !gpu->driver_index.known &&
           gpu->state != GPU_NO_DRIVER;
}

/* A container is given only its own GPUs' device files, and the library then hides the others. */
static bool is_kept_from_us(int root, const struct gpu *gpu)
{
    if (gpu->state == GPU_DENIED)
        return true;
    return gpu->device[0] && fs_exists(root, "dev/nvidiactl", NULL) &&
           !fs_exists(root, gpu->device + 1, NULL);
}

/* The library gives no address for a GPU that it cannot reach.  If there are `nameless` such GPUs,
 * and just as many in the files that it has not named, they are the same ones, in the order of the
 * bus.  List those in `found`, and return true. */
static bool find_nameless(struct gpu_inventory *inventory, int root, size_t nameless,
                          struct gpu *found[GPU_MAX])
{
    size_t count = 0;

    for (size_t i = 0; i < inventory->count; i++)
        if (is_unclaimed(&inventory->gpus[i]))
            found[count++] = &inventory->gpus[i];
    if (count == nameless)
        return true;

    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_kept_from_us(root, found[i]))
            found[kept++] = found[i];
    return kept == nameless;
}

static bool is_nameless(const struct question *question)
{
    return !question || !question->answer.pci[0];
}

static void take_answers(struct gpu_inventory *inventory, const struct gpu_options *options,
                         const struct inventory_request *request, const struct questions *questions)
{
    static const struct gpu unanswered = {.state = GPU_HUNG};
    struct gpu *by_elimination[GPU_MAX] = {0};
    size_t nameless = 0;

    for (size_t i = 0; i < questions->count; i++)
        if (is_nameless(questions->of[i]))
            nameless++;
    if (nameless > 0 && request->depth == INVENTORY_FROM_DRIVER)
        nvidia_read_files(inventory, options, request);

    for (unsigned i = 0; i < questions->count; i++) {
        if (is_nameless(questions->of[i]))
            continue;

        struct gpu *gpu = inventory_add(inventory, GPU_VENDOR_NVIDIA, questions->of[i]->answer.pci);
        if (gpu)
            take_answer(gpu, &questions->of[i]->answer, i);
    }

    bool identified = find_nameless(inventory, options->root, nameless, by_elimination);
    size_t next = 0;
    for (unsigned i = 0; i < questions->count; i++) {
        const struct question *question = questions->of[i];
        struct gpu *gpu;

        if (!is_nameless(question))
            continue;
        if (identified)
            gpu = by_elimination[next++];
        else
            gpu = inventory_add(inventory, GPU_VENDOR_NVIDIA, "");
        if (!gpu)
            break;
        take_answer(gpu, question ? &question->answer : &unanswered, i);
        if (gpu->state == GPU_LOST)
            inventory_problem(inventory, "NVIDIA GPU %u cannot be reached: %s", i,
                              nvml_explain(question->code));
    }
}

/* Ask the library about each GPU that it counts. */
static void list_gpus(struct gpu_inventory *inventory, const struct gpu_options *options,
                      const struct inventory_request *request, void *nvml)
{
    struct questions questions = {0};
    char version[sizeof(inventory->gpus[0].driver)] = "";
    unsigned count = 0;

    driver_note_call(&inventory->errors, "nvmlDeviceGetCount_v2");

    nvmlReturn_t code = NVML_CALL(nvml, nvmlDeviceGetCount_v2, &count);
    if (!nvml_note(&inventory->errors, code)) {
        inventory_problem(inventory, "NVML cannot count the GPUs: %s", nvml_explain(code));
        return;
    }
    if (count == 0)
        return;
    NVML_CALL(nvml, nvmlSystemGetDriverVersion, version, sizeof(version));
    for (unsigned i = 0; i < count; i++) {
        struct question *question =
            add_question(&questions, inventory, options->root, answer_from_library);

        if (!question)
            break;
        question->nvml = nvml;
        question->index = i;
    }
    ask_all(&questions, request->skips_hung);
    take_answers(inventory, options, request, &questions);
    free_questions(&questions);
    for (size_t i = 0; i < inventory->count; i++)
        if (inventory->gpus[i].vendor == GPU_VENDOR_NVIDIA)
            text_copy(inventory->gpus[i].driver, sizeof(inventory->gpus[i].driver), version);
}

static bool has_other_vendors(const struct gpu_inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        const struct gpu *gpu = &inventory->gpus[i];

        if (gpu->vendor != GPU_VENDOR_NVIDIA && gpu->state != GPU_NO_DRIVER && !gpu->integrated)
            return true;
    }
    return false;
}

void nvidia_ask_driver(struct gpu_inventory *inventory, const struct gpu_options *options,
                       const struct inventory_request *request)
{
    struct err advice = {0};
    void *nvml = nvidia_start(options, &inventory->errors, &advice);

    if (nvml)
        list_gpus(inventory, options, request, nvml);
    else if (advice.text[0])
        inventory_problem(inventory, "%s", advice.text);

    /* A library that does not start must not change the indexes of another vendor's GPUs. */
    bool keep_places = !nvml && has_other_vendors(inventory);
    if (keep_places && request->depth == INVENTORY_FROM_DRIVER)
        nvidia_read_files(inventory, options, request);

    for (size_t i = 0; i < inventory->count; i++) {
        struct gpu *gpu = &inventory->gpus[i];

        if (!is_unclaimed(gpu))
            continue;
        if (is_kept_from_us(options->root, gpu))
            gpu->state = GPU_DENIED;
        else
            gpu->state = GPU_LOST;
        gpu->unlisted = !keep_places || gpu->state == GPU_DENIED;
    }
}

/* The driver gives its first three numbers to itself, and then to each GPU, by its minor number,
 * those of 15 GPU instances with 8 compute instances each.  /proc/driver/nvidia-caps/mig-minors has
 * the table. */
bool nvidia_board_of_instance(const char *file, char board_file[GPU_FILE_SIZE])
{
    enum { FIRST = 3, PER_GPU = 15 * (1 + 8) };
    struct reading number = text_number(text_or(text_after(file, NVIDIA_INSTANCE_FILE), ""));

    if (!number.known)
        return false;
    text_format(board_file, GPU_FILE_SIZE, NVIDIA_FILE "%" PRIu64,
                (number.value - FIRST) / PER_GPU);
    return true;
}
