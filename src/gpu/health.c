/* The census of the bus, and what the vendors' health code shares. */
#include "gpu/health_backend.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

void driver_note_call(struct driver_errors *errors, const char *step)
{
    text_copy(errors->step, sizeof(errors->step), step);
}

void driver_note_fault(struct driver_errors *errors, enum gpu_fault fault, const char *fmt, ...)
{
    va_list args;

    if (*errors->faults[fault])
        return;
    va_start(args, fmt);
    vsnprintf(errors->faults[fault], sizeof(errors->faults[fault]), fmt, args);
    va_end(args);
}

PRINTF(2, 0)
static void add_omission(struct gpu_omissions *omissions, const char *fmt, va_list args)
{
    if (omissions->count++ == 0)
        vsnprintf(omissions->first, sizeof(omissions->first), fmt, args);
}

void driver_note_skipped(struct driver_errors *errors, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    add_omission(&errors->skipped, fmt, args);
    va_end(args);
}

void driver_note_unanswered(struct driver_errors *errors, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    add_omission(&errors->unanswered, fmt, args);
    va_end(args);
}

bool driver_errors_any(const struct driver_errors *errors)
{
    for (size_t i = 0; i < GPU_FAULT_COUNT; i++)
        if (*errors->faults[i])
            return true;
    return false;
}

struct gpu_board *census_board(struct gpu_census *census, enum gpu_maker maker, const char *pci)
{
    struct gpu_board *board = census->boards;

    while (board < census->boards + census->count && strcmp(board->pci, pci) != 0)
        board++;
    if (board == census->boards + GPU_MAX)
        return NULL;
    census->count += board == census->boards + census->count;
    board->maker = maker;
    text_copy(board->pci, sizeof(board->pci), pci);
    return board;
}

/* A GPU that is passed through to a guest is not the node's.  Nor is a screen's AMD chip, or one
 * of the virtual functions of a GPU. */
static void count_device(int root, const char *pci, struct gpu_census *census)
{
    char dir[FS_PATH_SIZE], text[1024], class[16], driver[32];

    text_format(dir, sizeof(dir), PCI_DEVICES "/%s", pci);
    fs_read(root, dir, "vendor", text, sizeof(text), NULL);

    bool nvidia = strcmp(text, "0x10de") == 0;
    if (!nvidia && strcmp(text, "0x1002") != 0)
        return;
    fs_read(root, dir, "class", class, sizeof(class), NULL);
    fs_read(root, dir, "uevent", text, sizeof(text), NULL);
    text_copy_until(driver, sizeof(driver), text_field(text, "DRIVER=") ?: "", '\n');

    bool computes = nvidia ? text_after(class, "0x03") != NULL
                           : text_after(class, "0x0380") || text_after(class, "0x12");
    if (!computes || strstr(driver, "vfio") || strcmp(driver, "pci-stub") == 0 ||
        fs_exists(root, dir, "physfn") || (nvidia && nvidia_is_excluded(root, pci)))
        return;

    struct gpu_board *board = census_board(census, nvidia ? GPU_BY_NVIDIA : GPU_BY_AMD, pci);
    if (board)
        text_copy(board->bound_to, sizeof(board->bound_to), driver);
}

static int by_maker_and_bus(const void *a, const void *b)
{
    const struct gpu_board *left = a, *right = b;

    /* A domain above ffff has more digits. */
    return (int)left->maker - (int)right->maker
               ?: (int)strlen(left->pci) - (int)strlen(right->pci) ?: strcmp(left->pci, right->pci);
}

static bool has_others(const struct gpu_options *options)
{
    struct gpu_list list = {.options = *options};

    gpu_intel.find(&list);

    bool any = list.count > 0;
    gpu_list_close(&list);
    return any;
}

static void count_bus(int root, struct gpu_census *census)
{
    AUTO_NAMES struct fs_names devices = {0};

    driver_note_call(&census->errors, "/" PCI_DEVICES);
    fs_list(root, PCI_DEVICES, "", &devices, NULL);
    for (size_t i = 0; i < devices.count; i++)
        count_device(root, devices.names[i], census);
}

void gpu_census_take(const struct gpu_options *options, uint64_t expected, bool ask_driver,
                     struct gpu_census *census)
{
    uint64_t driven[2] = {0};

    amd_count(options, census);
    ask_driver |= nvidia_count(options->root, census);
    for (size_t i = 0; i < census->count; i++)
        driven[census->boards[i].maker] += census->boards[i].driven;

    /* A server has hundreds of devices, and none of the others matters if no GPU is missed. */
    bool too_few = driven[GPU_BY_NVIDIA] + driven[GPU_BY_AMD] < expected;
    if (too_few || expected == 0 || ask_driver)
        count_bus(options->root, census);

    /* In some containers only the library shows that there are GPUs. */
    bool only_amd = census->count > 0 && driven[GPU_BY_AMD] == census->count;
    census->asked_driver = ask_driver || too_few || driven[GPU_BY_NVIDIA] == 0;
    if (census->asked_driver && !only_amd)
        nvidia_count_by_driver(options, census);
    census->has_others = census->count == 0 && has_others(options);
    qsort(census->boards, census->count, sizeof(*census->boards), by_maker_and_bus);
}

bool gpu_board_allowed(int root, const struct gpu_board *board)
{
    return !*board->device || gpu_device_allowed(root, board->device + 1);
}

void health_add_tenants(struct gpu_health *health, size_t unit, const struct gpu_users *users)
{
    for (size_t i = 0; i < users->count && health->tenant_count < GPU_MAX_TENANTS; i++)
        health->tenants[health->tenant_count++] = (struct gpu_tenant){users->users[i], unit};
}

void gpu_check_device_file(int root, const char *path, int64_t major, int64_t minor,
                           enum gpu_fault fault, struct driver_errors *errors)
{
    struct stat status;

    if (fstatat(root, path + 1, &status, 0) != 0)
        driver_note_fault(errors, fault, "%s is missing", path);
    else if (!S_ISCHR(status.st_mode))
        driver_note_fault(errors, fault, "%s is not a character device", path);
    else if (major >= 0 &&
             (major(status.st_rdev) != major || (minor >= 0 && minor(status.st_rdev) != minor)))
        driver_note_fault(errors, fault, "%s is device %u:%u, where the driver has %d:%d", path,
                          major(status.st_rdev), minor(status.st_rdev), (int)major, (int)minor);
    else if (!gpu_device_allowed(root, path + 1))
        driver_note_fault(errors, GPU_FAULT_DENIED, "%s may not be opened: %s", path,
                          errno == EPERM ? "a device cgroup forbids it" : "its mode forbids it");
}

/* A device that does not answer reads as all ones. */
static bool is_off_the_bus(int root, const char *pci)
{
    char dir[FS_PATH_SIZE];
    uint16_t vendor = 0;
    AUTO_CLOSE int fd =
        fs_open(root, text_format(dir, sizeof(dir), PCI_DEVICES "/%s", pci), "config", NULL);

    return fd >= 0 && read(fd, &vendor, sizeof(vendor)) == sizeof(vendor) && vendor == UINT16_MAX &&
           !fs_exists(root, dir, "physfn");
}

void gpu_health_read(const struct gpu_options *options, const struct gpu_board *board,
                     struct gpu_health *health)
{
    driver_note_call(&health->errors, "reading its PCI configuration");
    if (is_off_the_bus(options->root, board->pci))
        driver_note_fault(&health->errors, GPU_FAULT_LOST,
                          "it has fallen off the PCIe bus: its registers read as all ones");
    else if (board->maker == GPU_BY_AMD)
        amd_read_health(options, board, health);
    else
        nvidia_read_health(options, board, health);
}
