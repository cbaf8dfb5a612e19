/* From the output of `nvidia-smi -q` to the answers that NVML gave it. */
#include <math.h>
#include <string.h>

#include "answers.h"
#include "base/arena.h"
#include "base/text.h"
#include "gpu/answers.h"
#include "gpu/nvidia/nvml_api.h"

enum { MIG_DEVICES = 7 };

/* "Key : Value", or a heading.  The lines below it that are further indented are its parts. */
struct line {
    size_t indent;
    const char *key, *value;
};

struct capture {
    struct arena *arena;
    const char *text;
    struct answers *answers;
    struct LIST_OF(const struct line) lines;
    int gpu;
};

/* A path is of keys with slashes.  Bars part those that different releases use. */
#define POWER(key) "GPU Power Readings/" key "|Power Readings/" key
#define REASON(key) "Clocks Event Reasons/" key "|Clocks Throttle Reasons/" key
#define VOLATILE "ECC Errors/Volatile/"

struct question {
    const char *call, *with;
    double scale;
    const char *paths[4];
};

static const struct question of_board[] = {
    {"nvmlDeviceGetPciInfo_v3", "", 1, {"PCI/Domain", "PCI/Bus", "PCI/Device", "PCI/Device Id"}},
    {"nvmlDeviceGetMinorNumber", "", 1, {"Minor Number"}},
    {"nvmlDeviceGetC2cModeInfoV", "", 1, {"GPU C2C Mode"}},
    {"nvmlDeviceGetPersistenceMode", "", 1, {"Persistence Mode"}},
    {"nvmlDeviceGetComputeMode", "", 1, {"Compute Mode"}},
    {"nvmlDeviceGetMigMode", "", 1, {"MIG Mode/Current", "MIG Mode/Pending"}},
    {"nvmlDeviceGetEnforcedPowerLimit",
     "",
     1000,
     {POWER("Current Power Limit") "|" POWER(
         "GPU Ceiling Power Limit/Current Power Limit") "|Power Readings/Enforced Power Limit"}},
    {"nvmlDeviceGetPowerManagementLimitConstraints",
     "",
     1000,
     {POWER("Min Power Limit"), POWER("Max Power Limit")}},
    {"nvmlDeviceGetPowerUsage",
     "",
     1000,
     {POWER("Average Power Draw") "|" POWER("Power Draw") "|" POWER("Instantaneous Power Draw")}},
    {"nvmlDeviceGetUtilizationRates",
     "",
     1,
     {"Utilization/GPU|Utilization/Gpu", "Utilization/Memory"}},
    {"nvmlDeviceGetTemperature", "", 1, {"Temperature/GPU Current Temp"}},
    {"nvmlDeviceGetTemperatureV", "", 1, {"Temperature/GPU Current Temp"}},
    {"nvmlDeviceGetClockInfo", "1", 1, {"Clocks/SM"}},
    {"nvmlDeviceGetClockInfo", "2", 1, {"Clocks/Memory"}},
    {"nvmlDeviceGetRemappedRows",
     "",
     1,
     {"Remapped Rows/Correctable Error", "Remapped Rows/Uncorrectable Error",
      "Remapped Rows/Pending", "Remapped Rows/Remapping Failure Occurred"}},
    {"nvmlDeviceGetRetiredPagesPendingStatus", "", 1, {"Retired Pages/Pending Page Blacklist"}},
    {"nvmlDeviceGetSramEccErrorStatus", "", 1, {"ECC Errors/Aggregate/SRAM Threshold Exceeded"}},
    {"nvmlDeviceGetRepairStatus",
     "",
     1,
     {"ECC Errors/Channel Repair Pending", "ECC Errors/TPC Repair Pending"}},
    {"nvmlDeviceGetUnrepairableMemoryFlag_v1", "", 1, {"ECC Errors/Unrepairable Memory"}},
    {"nvmlDeviceGetGpuFabricInfo", "", 1, {"Fabric/State", "Fabric/Status"}},
    {"nvmlDeviceGetCurrPcieLinkWidth", "", 1, {"PCI/GPU Link Info/Link Width/Current"}},
    {"nvmlDeviceGetMaxPcieLinkWidth", "", 1, {"PCI/GPU Link Info/Link Width/Max"}},
};

/* Each is one field of nvmlDeviceGetFieldValues(), by its id and scope. */
static const struct question of_fields[] = {
    {NULL, "186,0", 1000, {"GPU Power Readings/Instantaneous Power Draw"}},
    {NULL,
     "186,1",
     1000,
     {"Module Power Readings/Instantaneous Power Draw|Module Power Readings/Power Draw"}},
    {NULL, "230,0", 1, {"GPU Recovery Action"}},
    {NULL, "29,0", 1, {"Retired Pages/Single Bit ECC"}},
    {NULL, "30,0", 1, {"Retired Pages/Double Bit ECC"}},
};

static const struct word {
    const char *text;
    unsigned value, code;
} words[] = {
    {"Disabled", 0, 0},
    {"Enabled", 1, 0},
    {"No", 0, 0},
    {"Yes", 1, 0},
    {"Not Active", 0, 0},
    {"Active", 1, 0},
    {"True", 1, 0},
    {"False", 2, 0},
    {"Default", 0, 0},
    {"Prohibited", 2, 0},
    {"Exclusive_Process", 3, 0},
    {"None", 0, 0},
    {"Reset", 1, 0},
    {"Reboot", 2, 0},
    {"Drain P2P", 3, 0},
    {"Drain and Reset", 4, 0},
    {"Success", 0, 0},
    {"Not Started", 1, 0},
    {"In Progress", 2, 0},
    {"Completed", 3, 0},
    {"Healthy", 1, 0},
    {"Unhealthy", 2, 0},
    {"Limited Capacity", 3, 0},
    {"Full", 2, 0},
    {"Degraded", 1, 0},
    {"Insufficient Permissions", 0, NVML_ERROR_NO_PERMISSION},
    {"GPU is lost", 0, NVML_ERROR_GPU_IS_LOST},
    {"GPU requires reset", 0, NVML_ERROR_RESET_REQUIRED},
    {"Unknown Error", 0, NVML_ERROR_UNKNOWN},
    {"ERR!", 0, NVML_ERROR_UNKNOWN},
};

static void read_lines(struct capture *capture)
{
    const char *at = strstr(capture->text, "NVSMI LOG");

    while (at && (at = text_next_line(at)) && *at != '#' && *at != '=') {
        struct line *line = ARENA_NEW(capture->arena, struct line);
        char *text = arena_copy(capture->arena, at, strcspn(at, "\n"));
        char *colon = strstr(text, " : ");

        line->indent = strspn(text, " ");
        line->value = "";
        if (colon) {
            *colon = '\0';
            line->value = text_trim(colon + strlen(" : "));
        }
        line->key = text_trim(text);
        if (*line->key)
            list_add(capture->arena, capture->lines, line);
    }
}

/* The place of the first line after `after` that is directly below `parent` and has this key; or 0.
 */
static size_t next_part(const struct capture *capture, size_t parent, size_t after, const char *key)
{
    const struct line *const *lines = capture->lines.items;

    for (size_t i = after + 1; i < capture->lines.count && lines[i]->indent > lines[parent]->indent;
         i++)
        if (lines[i]->indent == lines[parent + 1]->indent && strcmp(lines[i]->key, key) == 0)
            return i;
    return 0;
}

/* The text at the first of `paths` below `parent` that has one; "N/A" if none has. */
static const char *text_at(const struct capture *capture, size_t parent, const char *paths)
{
    char *rest = arena_format(capture->arena, "%s", paths);

    for (char *path; (path = strsep(&rest, "|"));) {
        size_t place = parent;

        for (const char *key; place != 0 && (key = strsep(&path, "/"));)
            place = next_part(capture, place, place, key);
        if (place != 0 && strcmp(capture->lines.items[place]->value, "N/A") != 0)
            return capture->lines.items[place]->value;
    }
    return "N/A";
}

/* Returns the code that nvidia-smi got for it. */
static unsigned value_at(const struct capture *capture, size_t parent, const char *paths,
                         double scale, uint64_t *value)
{
    const char *text = text_at(capture, parent, paths);

    *value = 0;
    if (*text >= '0' && *text <= '9') {
        *value = (uint64_t)llround(MIN(strtod(text, NULL) * scale, 1e18));
        return NVML_SUCCESS;
    }
    for (const struct word *word = words; word < words + COUNT_OF(words); word++) {
        if (strcmp(word->text, text) == 0) {
            *value = word->value;
            return word->code;
        }
    }
    return NVML_ERROR_NOT_SUPPORTED;
}

static struct answer *add(const struct capture *capture, const char *call, int slice,
                          const char *with)
{
    static struct answer dropped;

    return answers_add(capture->answers, call, capture->gpu, slice, with) ?: &dropped;
}

static void add_value(struct answer *answer, uint64_t value)
{
    if (answer->count < ANSWER_MAX_VALUES)
        answer->values[answer->count++] = value;
}

/* The first value decides whether the call worked. */
static struct answer *ask(const struct capture *capture, size_t parent, int slice,
                          const struct question *question)
{
    struct answer *answer = add(capture, question->call, slice, question->with);

    for (size_t i = 0; i < COUNT_OF(question->paths) && question->paths[i]; i++) {
        uint64_t value;
        unsigned code = value_at(capture, parent, question->paths[i], question->scale, &value);

        if (i == 0)
            answer->code = code;
        add_value(answer, value);
    }
    return answer;
}

/* An answer whose one value is the sum of those at `paths`, each times its weight. */
static void ask_sum(const struct capture *capture, size_t board, const char *call, const char *with,
                    const char *const *paths, const unsigned *weights)
{
    struct answer *answer = add(capture, call, OF_BOARD, with);

    add_value(answer, 0);
    for (size_t i = 0; paths[i]; i++) {
        uint64_t value;
        unsigned code = value_at(capture, board, paths[i], weights ? weights[i] : 1, &value);

        if (i == 0)
            answer->code = code;
        answer->values[0] += value;
    }
}

static void add_sums(const struct capture *capture, size_t board)
{
    static const char *const reasons[] = {
        REASON("Idle"),
        REASON("SW Power Cap"),
        REASON("HW Slowdown"),
        REASON("SW Thermal Slowdown"),
        REASON("HW Slowdown/HW Thermal Slowdown"),
        REASON("HW Slowdown/HW Power Brake Slowdown"),
        NULL,
    };
    static const unsigned bits[] = {0x1, 0x4, 0x8, 0x20, 0x40, 0x80};
    static const char *const corrected[] = {VOLATILE "DRAM Correctable",
                                            VOLATILE "SRAM Correctable", NULL};
    static const char *const uncorrected[] = {
        VOLATILE "DRAM Uncorrectable", VOLATILE "SRAM Uncorrectable",
        VOLATILE "SRAM Uncorrectable Parity", VOLATILE "SRAM Uncorrectable SEC-DED", NULL};

    ask_sum(capture, board, "nvmlDeviceGetCurrentClocksEventReasons", "", reasons, bits);
    ask_sum(capture, board, "nvmlDeviceGetTotalEccErrors", "0,0", corrected, NULL);
    ask_sum(capture, board, "nvmlDeviceGetTotalEccErrors", "1,0", uncorrected, NULL);
}

static void add_fabric(const struct capture *capture, size_t board)
{
    static const char *const troubles[] = {
        "Fabric/Health/Bandwidth", "Fabric/Health/Route Recovery in progress",
        "Fabric/Health/Route Unhealthy", "Fabric/Health/Access Timeout Recovery"};
    struct answer *answer =
        ask(capture, board, OF_BOARD,
            &(struct question){
                "nvmlDeviceGetGpuFabricInfoV", "3", 1, {"Fabric/State", "Fabric/Status"}});
    uint64_t mask = 0, value;

    for (size_t i = 0; i < COUNT_OF(troubles); i++) {
        value_at(capture, board, troubles[i], 1, &value);
        mask |= value << 2 * i;
    }
    add_value(answer, mask);
    value_at(capture, board, "Fabric/Health/Summary", 1, &value);
    add_value(answer, value);
}

/* nvidia-smi gives the architecture's name, and neither the compute capability nor the counter. */
static void add_unprinted(const struct capture *capture, size_t board)
{
    static const struct {
        const char *name;
        unsigned major, minor;
    } architectures[] = {
        {"Kepler", 3, 5}, {"Maxwell", 5, 2},      {"Pascal", 6, 0}, {"Volta", 7, 0},
        {"Turing", 7, 5}, {"Ada Lovelace", 8, 9}, {"Ampere", 8, 6}, {"Hopper", 9, 0},
    };
    const char *name = text_at(capture, board, "Product Architecture");
    bool can_be_sliced = strcmp(text_at(capture, board, "MIG Mode/Current"), "N/A") != 0;
    struct answer *answer = add(capture, "nvmlDeviceGetCudaComputeCapability", OF_BOARD, "");
    unsigned major = 10, minor = 0;

    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        if (strcmp(architectures[i].name, name) == 0) {
            major = architectures[i].major;
            minor = can_be_sliced ? 0 : architectures[i].minor;
        }
    }
    add_value(answer, major);
    add_value(answer, minor);
    if (major >= 7) {
        add(capture, "nvmlDeviceGetTotalEnergyConsumption", OF_BOARD, "");
        add(capture, "nvmlDeviceGetFieldValues", OF_BOARD, "83,0");
    }
    add(capture, "nvmlDeviceGetProcessUtilization", OF_BOARD, "");
}

/* `instance` is a slice's GPU instance, or NULL for all the board's processes. */
static void add_processes(struct capture *capture, size_t board, int slice, const char *instance)
{
    static const char *const calls[] = {"nvmlDeviceGetComputeRunningProcesses_v3",
                                        "nvmlDeviceGetGraphicsRunningProcesses_v3",
                                        "nvmlDeviceGetMPSComputeRunningProcesses_v3"};
    size_t list = next_part(capture, board, board, "Processes");

    for (size_t kind = 0; kind < COUNT_OF(calls); kind++) {
        struct answer *answer = add(capture, calls[kind], slice, "");

        for (size_t at = list; list != 0 && (at = next_part(capture, list, at, "Process ID"));) {
            uint64_t bytes;

            if (!strchr(text_at(capture, at, "Type"), "CGM"[kind]) ||
                (instance && strcmp(capture->lines.items[at - 2]->value, instance) != 0))
                continue;
            if (value_at(capture, at, "Used GPU Memory", MIB, &bytes) != NVML_SUCCESS)
                bytes = UINT64_MAX;
            add_value(answer, FIRST_STAND_IN_PID + at);
            add_value(answer, bytes);
        }
    }
}

static void add_memory(const struct capture *capture, size_t parent, int slice)
{
    size_t usage = next_part(capture, parent, parent, "FB Memory Usage")
                       ?: next_part(capture, parent, parent, "Shared FB Memory Usage");

    ask(capture, usage, slice,
        &(struct question){
            "nvmlDeviceGetMemoryInfo_v2", "", MIB, {"Total", "Reserved", "Free", "Used"}});
}

static void add_slices(struct capture *capture, size_t board)
{
    size_t at = board;

    add_value(add(capture, "nvmlDeviceGetMaxMigDeviceCount", OF_BOARD, ""), MIG_DEVICES);
    for (int slice = 0; slice < MIG_DEVICES; slice++) {
        struct answer *handle = add(capture, "nvmlDeviceGetMigDeviceHandleByIndex", OF_BOARD,
                                    arena_format(capture->arena, "%d", slice));

        if (at == 0 || (at = next_part(capture, board, at, "MIG Device")) == 0) {
            handle->code = NVML_ERROR_NOT_FOUND;
            continue;
        }
        ask(capture, at, slice,
            &(struct question){"nvmlDeviceGetGpuInstanceId", "", 1, {"GPU Instance ID"}});
        ask(capture, at, slice,
            &(struct question){"nvmlDeviceGetComputeInstanceId", "", 1, {"Compute Instance ID"}});
        add_memory(capture, at, slice);
        add_processes(capture, board, slice, text_at(capture, at, "GPU Instance ID"));
    }
}

static void add_board(struct capture *capture, size_t board)
{
    add(capture, "nvmlDeviceGetHandleByIndex_v2", OF_BOARD, "");

    struct answer *name = add(capture, "nvmlDeviceGetName", OF_BOARD, "");
    text_copy(name->text, sizeof(name->text), text_at(capture, board, "Product Name"));
    for (size_t i = 0; i < COUNT_OF(of_board); i++)
        ask(capture, board, OF_BOARD, &of_board[i]);
    for (const struct question *field = of_fields; field < of_fields + COUNT_OF(of_fields);
         field++) {
        struct answer *answer = add(capture, "nvmlDeviceGetFieldValues", OF_BOARD, field->with);
        uint64_t value;

        add_value(answer, value_at(capture, board, field->paths[0], field->scale, &value));
        add_value(answer, value);
    }
    add_sums(capture, board);
    add_fabric(capture, board);
    add_unprinted(capture, board);
    add_memory(capture, board, OF_BOARD);
    add_processes(capture, board, OF_BOARD, NULL);
    add_slices(capture, board);
}

static int convert(struct arena *arena, void *arg, struct err *err)
{
    struct capture *capture = arg;
    const char *version = "";

    capture->arena = arena;
    read_lines(capture);
    for (size_t i = 1; i < capture->lines.count; i++) {
        const struct line *line = capture->lines.items[i];

        if (line->indent == 0 && !*version &&
            (strcmp(line->key, "Driver Version") == 0 || strcmp(line->key, "KMD Version") == 0))
            version = line->value;
        if (line->indent == 0 && text_after(line->key, "GPU ") && strchr(line->key, ':')) {
            add_board(capture, i);
            capture->gpu++;
        }
    }
    if (capture->gpu == 0)
        return err_set(err, 0, "it is not the output of 'nvidia-smi -q', or has no GPU");
    capture->gpu = OF_NODE;

    struct answer *answer = add(capture, "nvmlSystemGetDriverVersion", OF_BOARD, "");
    text_copy_until(answer->text, sizeof(answer->text), version, ' ');
    return 0;
}

int answers_parse_capture(struct answers *answers, const char *text, struct err *err)
{
    return arena_run(convert, &(struct capture){.text = text, .answers = answers}, err);
}
