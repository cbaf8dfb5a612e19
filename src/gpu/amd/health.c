/* An AMD GPU's health, from sysfs.  See "RAS Support" in Linux's documentation of amdgpu. */
#include "gpu/health_backend.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "gpu/amd/metrics.h"
#include "gpu/drm/drm.h"

enum { MAX_BRIDGES = 4 };

void amd_count(const struct gpu_options *options, struct gpu_census *census)
{
    struct gpu_list list = {.options = *options};

    driver_note_call(&census->errors, "/sys/class/drm");
    gpu_amd.find(&list);
    for (size_t i = 0; i < list.count; i++) {
        const struct gpu *gpu = list.gpus[i];
        const struct drm_card *card = gpu->state;

        /* Without a node in KFD it can only drive a screen. */
        if (gpu->includes_cpu && gpu->part_count == 0)
            continue;

        struct gpu_board *board = census_board(census, GPU_BY_AMD, gpu->pci);
        if (!board)
            break;
        board->driven = true;
        board->slice_count = gpu->part_count > 1 ? gpu->part_count : 0;
        text_copy(board->uuid, sizeof(board->uuid), gpu->uuid);
        text_copy(board->model, sizeof(board->model), gpu->model);
        text_copy(board->device, sizeof(board->device), gpu->device);
        text_format(board->other_device, sizeof(board->other_device), "/dev/dri%s",
                    strrchr(card->card, '/'));
    }
    gpu_list_close(&list);
}

/* A file that this GPU does not have is no trouble. */
static void note_unread(struct driver_errors *errors, const struct err *err)
{
    if (err->code == EACCES || err->code == EPERM)
        driver_note_skipped(errors, "%s", err->text);
    else if (err->code != ENOENT && err->code != EOPNOTSUPP)
        driver_note_unanswered(errors, "%s", err->text);
}

/* Each line is "PAGE : SIZE : FLAG". */
static void read_bad_pages(int root, const char *ras, struct gpu_health *health)
{
    AUTO_BUF struct buf text = {0};
    struct err err;

    if (fs_load(root, ras, "gpu_vram_bad_pages", 16 * MIB, &text, &err) != 0) {
        note_unread(&health->errors, &err);
        return;
    }
    health->pages_pending = strstr(buf_text(&text), ": P") != NULL;
    health->retire_failed = strstr(buf_text(&text), ": F") != NULL;
}

/* A block's counts are in BLOCK_err_count, in aca_BLOCK, or the same in both. */
static bool holds_counts(int root, const char *ras, const char *name)
{
    const char *block = text_after(name, "aca_");
    char older[NAME_MAX + 1];

    if (!block)
        return text_ends_with(name, "_err_count");
    return !fs_exists(root, ras, text_format(older, sizeof(older), "%s_err_count", block));
}

static void read_errors(const struct drm_card *card, struct gpu_health *health)
{
    AUTO_NAMES struct fs_names files = {0};
    char ras[FS_PATH_SIZE], text[256];

    fs_list(card->root, text_format(ras, sizeof(ras), "%s/ras", card->device), "", &files, NULL);
    for (size_t i = 0; i < files.count; i++) {
        struct err err;

        if (!holds_counts(card->root, ras, files.names[i]))
            continue;
        driver_note_call(&health->errors, files.names[i]);
        if (fs_read(card->root, ras, files.names[i], text, sizeof(text), &err) != 0)
            note_unread(&health->errors, &err);
        reading_add(&health->uncorrected, text_field_number(text, "ue:"));
        reading_add(&health->corrected, text_field_number(text, "ce:"));
        reading_add(&health->deferred, text_field_number(text, "de:"));
    }
    driver_note_call(&health->errors, "gpu_vram_bad_pages");
    read_bad_pages(card->root, ras, health);
}

/* The GPU sits behind bridges on its own card, whose inner links are always whole.  The link that
 * matters joins the outermost of them to the slot. */
static void read_lanes(const struct drm_card *card, struct gpu_health *health)
{
    char device[FS_PATH_SIZE], above[FS_PATH_SIZE], vendor[16];

    text_copy(above, sizeof(above), card->device);
    for (int i = 0; i < MAX_BRIDGES; i++) {
        text_copy(device, sizeof(device), above);
        fs_read(card->root, text_append(above, sizeof(above), "/.."), "vendor", vendor,
                sizeof(vendor), NULL);
        if (strcmp(vendor, "0x1002") != 0)
            break;
    }
    health->lanes = fs_read_number(card->root, device, "current_link_width");
    health->max_lanes = fs_read_number(card->root, device, "max_link_width");
    reading_keep_min(&health->max_lanes, fs_read_number(card->root, above, "max_link_width"));
}

static void read_tenants(struct gpu *gpu, struct gpu_health *health)
{
    const struct drm_card *card = gpu->state;
    struct reading used = fs_read_number(card->root, card->device, "mem_info_vram_used");
    struct gpu_users users = {0};

    driver_note_call(&health->errors, "listing its processes");
    for (size_t i = 0; i < gpu->part_count; i++)
        gpu->parts[i].selected = true;
    gpu_read_users(gpu, &users);
    health_add_tenants(health, health->unit_count++, &users);
    free(users.users);
    if (gpu->includes_cpu)
        return;
    health->units[0].used_bytes = (struct reading){used.known, rise(AMD_IDLE_BYTES, used.value)};
    health->units[0].total_bytes = fs_read_number(card->root, card->device, "mem_info_vram_total");
}

static void read_gpu(struct gpu *gpu, struct gpu_health *health)
{
    const struct drm_card *card = gpu->state;

    health->answers = true;
    text_copy(health->uuid, sizeof(health->uuid), gpu->uuid);
    if (fs_exists(card->root, "dev/null", NULL)) { /* a recorded tree may have no /dev */
        gpu_check_device_file(card->root, "/dev/kfd", -1, -1, GPU_FAULT_DEVICE_FILE,
                              &health->errors);
        if (*gpu->device)
            gpu_check_device_file(card->root, gpu->device, -1, -1, GPU_FAULT_DEVICE_FILE,
                                  &health->errors);
    }
    read_errors(card, health);
    read_lanes(card, health);
    read_tenants(gpu, health);
}

void amd_read_health(const struct gpu_options *options, const struct gpu_board *board,
                     struct gpu_health *health)
{
    struct gpu_list list = {.options = *options};

    driver_note_call(&health->errors, "/sys/class/drm");
    gpu_amd.find(&list);
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.gpus[i]->pci, board->pci) == 0)
            read_gpu(list.gpus[i], health);
    if (!health->answers)
        driver_note_fault(&health->errors, GPU_FAULT_NOT_FOUND,
                          "the amdgpu driver no longer has it");
    gpu_list_close(&list);
}
