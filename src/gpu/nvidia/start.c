/* Starting NVIDIA's libraries, and telling why that fails: the module, its files, or a version. */
#include "gpu/nvidia/nvidia.h"

#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/exec.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/trust.h"

#define NVML_LIBRARY "libnvidia-ml.so.1"

enum { NVIDIA_MAJOR = 195, CONTROL_MINOR = 255, VERSION_SIZE = 32 };

static void *started_nvml;

bool nvml_note_fault(struct driver_errors *errors, nvmlReturn_t code)
{
    static const struct {
        nvmlReturn_t code;
        enum gpu_fault fault;
        const char *text;
    } faults[] = {
        {NVML_ERROR_INSUFFICIENT_POWER, GPU_FAULT_POWER_CABLE, "a power cable is not connected"},
        {NVML_ERROR_DRIVER_NOT_LOADED, GPU_FAULT_NO_DRIVER, "the NVIDIA driver is not loaded"},
        {NVML_ERROR_TIMEOUT, GPU_FAULT_OTHER, "the driver timed out"},
        {NVML_ERROR_IRQ_ISSUE, GPU_FAULT_INTERRUPT, "the kernel gets no interrupts from a GPU"},
        {NVML_ERROR_CORRUPTED_INFOROM, GPU_FAULT_INFOROM, "its InfoROM is corrupt"},
        {NVML_ERROR_GPU_IS_LOST, GPU_FAULT_LOST, "it has fallen off the PCIe bus"},
        {NVML_ERROR_RESET_REQUIRED, GPU_FAULT_RESET_NEEDED, "it needs a reset"},
        {NVML_ERROR_OPERATING_SYSTEM, GPU_FAULT_DENIED, "the system blocks the driver's files"},
    };

    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (faults[i].code == code) {
            driver_note_fault(errors, faults[i].fault, "%s (%s gave error %u)", faults[i].text,
                              errors->step, code);
            return true;
        }
    }
    return false;
}

bool nvml_note(struct driver_errors *errors, nvmlReturn_t code)
{
    if (code == NVML_SUCCESS)
        return true;
    if (nvml_is_refusal(code) || nvml_note_fault(errors, code))
        return false;
    if (code == NVML_ERROR_NO_PERMISSION)
        driver_note_skipped(errors, "this user may not call %s", errors->step);
    else if (code == NVML_ERROR_INVALID_ARGUMENT) /* as a virtual GPU may answer */
        driver_note_skipped(errors, "the driver does not take %s for this device", errors->step);
    else
        driver_note_unanswered(errors, "%s gave error %u", errors->step, code);
    return false;
}

void *nvidia_load_noting(const struct gpu_options *options, const char *name,
                         struct driver_errors *errors, struct err *err)
{
    char path[PATH_MAX];

    driver_note_call(errors, name);
    text_format(path, sizeof(path), "%s/%s", options->driver_dir, name);
    if (*options->driver_dir && trust_path(path, err) != 0 && err->code == 0) {
        driver_note_fault(errors, GPU_FAULT_UNTRUSTED_LIBRARY, "%s", err->text);
        return NULL;
    }

    void *library = nvidia_load(options->driver_dir, name, err);
    if (!library)
        driver_note_fault(errors, GPU_FAULT_NO_LIBRARY, "%s cannot be loaded: %s", name, err->text);
    return library;
}

/* Return the first word of `text` that is made of digits and dots, and has a dot. */
static const char *find_version(const char *text, char version[VERSION_SIZE])
{
    while (*text) {
        size_t length = strcspn(text, " \n");

        if (strspn(text, "0123456789.") == length && memchr(text, '.', length))
            return text_copy(version, MIN(length + 1, VERSION_SIZE), text);
        text += length;
        text += strspn(text, " \n");
    }
    return "another version";
}

void nvidia_note_mismatch(int root, void *library, const char *name, struct driver_errors *errors)
{
    char text[256], path[PATH_MAX], module[VERSION_SIZE], own[VERSION_SIZE];
    const char *own_text = "";
    struct link_map *map;

    /* The library is installed as a link to a file that has the version in its name. */
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path)) {
        const char *suffix = strstr(strrchr(path, '/'), ".so.");

        if (suffix)
            own_text = suffix + strlen(".so.");
    }
    fs_read(root, "proc/driver/nvidia/version", NULL, text, sizeof(text), NULL);
    driver_note_fault(
        errors, GPU_FAULT_MISMATCH,
        "the NVIDIA driver and its library do not match: the kernel has %s, and %s is %s",
        find_version(text, module), name, find_version(own_text, own));
}

/* Return the major number that /proc/devices gives for a name; -1 if none. */
static int64_t find_major(int root, const char *name)
{
    AUTO_BUF struct buf text = {0};

    if (fs_load(root, "proc/devices", NULL, MIB, &text, NULL) != 0)
        return -1;
    for (const char *line = buf_text(&text); line; line = text_next_line(line)) {
        const char *at = line;
        struct reading major = text_take_number(&at);

        if (!major.known || *at != ' ')
            continue;

        const char *rest = text_after(at + 1, name);
        if (rest && (*rest == '\0' || *rest == '\n'))
            return (int64_t)major.value;
    }
    return -1;
}

/* Return true if the kernel has NVIDIA's module.  Under WSL it has not, and the GPUs have other
 * files.  Old modules register only a "frontend". */
static bool module_is_loaded(int root)
{
    return find_major(root, "nvidiactl") >= 0 || find_major(root, "nvidia") >= 0 ||
           find_major(root, "nvidia-frontend") >= 0;
}

/* Note the fault that kept NVML from starting with this code. */
static void note_start_failure(const struct gpu_options *options, void *nvml, nvmlReturn_t code,
                               struct driver_errors *errors)
{
    /* The library blames the driver for a bad control file, so that is looked at first. */
    if (module_is_loaded(options->root))
        health_check_file(options->root, "/dev/nvidiactl", NVIDIA_MAJOR, CONTROL_MINOR,
                          GPU_FAULT_DEVICE_FILE, errors);
    if (code == NVML_ERROR_LIB_RM_VERSION_MISMATCH)
        nvidia_note_mismatch(options->root, nvml, NVML_LIBRARY, errors);
    else if (code == NVML_ERROR_FUNCTION_NOT_FOUND)
        driver_note_fault(errors, GPU_FAULT_NO_LIBRARY, "%s is not NVIDIA's library", NVML_LIBRARY);
    else if (code == NVML_ERROR_NO_PERMISSION)
        driver_note_fault(errors, GPU_FAULT_DENIED, "this user may not talk to the NVIDIA driver");
    else if (!driver_errors_any(errors))
        nvml_note_fault(errors, code);
    if (!driver_errors_any(errors))
        driver_note_fault(errors, GPU_FAULT_OTHER, "NVML did not start: %s", nvml_explain(code));
}

static bool driver_is_expected(const struct gpu_options *options)
{
    return *options->driver_dir || fs_exists(options->root, "proc/driver/nvidia", NULL);
}

void *nvidia_start(const struct gpu_options *options, struct driver_errors *errors,
                   struct err *advice)
{
    struct err err;
    void *nvml = nvidia_load_noting(options, NVML_LIBRARY, errors, &err);

    if (!nvml) {
        if (driver_is_expected(options))
            err_format(advice, 0,
                       "cannot load NVIDIA's library: %s; DriverDir= in gpuward.conf names its "
                       "folder, and a container needs --nv or --gpus",
                       err.text);
        return NULL;
    }
    driver_note_call(errors, "nvmlInit_v2");

    nvmlReturn_t code = NVML_CALL(nvml, nvmlInit_v2);
    if (code == NVML_SUCCESS) {
        started_nvml = nvml;
        return nvml;
    }
    note_start_failure(options, nvml, code, errors);
    if (code != NVML_ERROR_DRIVER_NOT_LOADED || driver_is_expected(options))
        err_format(advice, 0, "NVML did not start: %s", nvml_explain(code));
    return NULL;
}

void *nvidia_started(void)
{
    return started_nvml;
}

/* Load the nvidia-uvm module and make its files.  nvidia-modprobe is NVIDIA's setuid helper for
 * just this.  It acts on the real node, so for a recorded tree only one in DriverDir is run. */
static void repair_uvm(const struct gpu_options *options)
{
    static const char *const argv[] = {"nvidia-modprobe", "-u", "-c=0", NULL};
    AUTO_EXEC_RESULT struct exec_result result = {0};
    struct stat ours, real;
    char path[PATH_MAX];
    bool is_real = fstat(options->root, &ours) == 0 && stat("/", &real) == 0 &&
                   ours.st_dev == real.st_dev && ours.st_ino == real.st_ino;

    if ((*options->driver_dir && exec_find(argv[0], options->driver_dir, path, NULL) == 0) ||
        (is_real && exec_find(argv[0], NULL, path, NULL) == 0))
        exec_capture(&(struct exec_request){path, argv, (const char *[]){NULL}},
                     clock_now_us() + 5 * SECOND_US, MIB, &result, NULL);
}

static void check_uvm(int root, struct driver_errors *errors)
{
    int64_t major = find_major(root, "nvidia-uvm");

    if (major < 0)
        driver_note_fault(errors, GPU_FAULT_UVM,
                          "the nvidia-uvm module, which CUDA needs, is not loaded");
    else
        health_check_file(root, "/dev/nvidia-uvm", major, 0, GPU_FAULT_UVM, errors);
}

void nvidia_check_files(const struct gpu_options *options, const struct gpu *gpu,
                        struct driver_errors *errors)
{
    const char *minor = text_after(gpu->device, NVIDIA_FILE);
    struct driver_errors first = {0};

    driver_note_call(errors, "looking at its device files");
    if (!module_is_loaded(options->root))
        return;
    health_check_file(options->root, "/dev/nvidiactl", NVIDIA_MAJOR, CONTROL_MINOR,
                      GPU_FAULT_DEVICE_FILE, errors);
    if (minor)
        health_check_file(options->root, gpu->device, NVIDIA_MAJOR,
                          (int64_t)text_number(minor).value, GPU_FAULT_DEVICE_FILE, errors);
    check_uvm(options->root, &first);
    if (!driver_errors_any(&first))
        return;
    driver_note_call(errors, "nvidia-modprobe");
    repair_uvm(options);
    check_uvm(options->root, errors);
    if (*first.faults[GPU_FAULT_UVM] && !*errors->faults[GPU_FAULT_UVM])
        driver_note_fault(errors, GPU_FAULT_UVM_REPAIRED, "nvidia-modprobe repaired this: %s",
                          first.faults[GPU_FAULT_UVM]);
}
