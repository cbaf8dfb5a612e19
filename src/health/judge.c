#include "health/judge.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "health/kernel_log/xid_table.h"
#include "health/remedy.h"

/* The limits of NVIDIA's DCGM, for a GPU that is due for service. */
enum { MAX_REMAPPED_ROWS = 512, MAX_RETIRED_PAGES = 63 };

/* Our own. */
enum { MAX_CORRECTED_PER_HOUR = 1000, MIN_SLOWED_LOOKS = 3, OCCUPIED_PERCENT = 10 };
#define LEFTOVER_BYTES (64 * MIB)

#define FOUND(evidence, findings, id, ...)                                                         \
    findings_add(findings, id, &(evidence)->subject, __VA_ARGS__)

static void judge_omissions(const struct gpu_omissions *omissions, const char *id,
                            const struct subject *subject, struct findings *findings)
{
    if (omissions->count == 1)
        findings_add(findings, id, subject, "a check was left out: %s", omissions->first);
    else if (omissions->count > 1)
        findings_add(findings, id, subject, "%u checks were left out; the first: %s",
                     omissions->count, omissions->first);
}

void judge_driver_errors(const struct driver_errors *errors, const struct subject *subject,
                         enum severity if_denied, struct findings *findings)
{
    static const struct {
        const char *id;
        bool of_the_node;
    } faults[GPU_FAULT_COUNT] = {
        [GPU_FAULT_NO_DRIVER] = {"driver.not_loaded", true},
        [GPU_FAULT_NO_LIBRARY] = {"driver.library", true},
        [GPU_FAULT_UNTRUSTED_LIBRARY] = {"settings.broken", true},
        [GPU_FAULT_MISMATCH] = {"driver.mismatch", true},
        [GPU_FAULT_DEVICE_FILE] = {"device.file", false},
        [GPU_FAULT_UVM] = {"device.uvm", true},
        [GPU_FAULT_UVM_REPAIRED] = {"device.uvm_repaired", true},
        [GPU_FAULT_DENIED] = {"device.denied", false},
        [GPU_FAULT_NOT_FOUND] = {"gpu.missing", false},
        [GPU_FAULT_LOST] = {"gpu.lost", false},
        [GPU_FAULT_RESET_NEEDED] = {"gpu.reset_needed", false},
        [GPU_FAULT_POWER_CABLE] = {"gpu.power_cable", false},
        [GPU_FAULT_INTERRUPT] = {"gpu.interrupt", false},
        [GPU_FAULT_INFOROM] = {"gpu.inforom", false},
        [GPU_FAULT_OTHER] = {"driver.error", false},
        [GPU_FAULT_FABRIC_MANAGER] = {"fabric.down", false},
        [GPU_FAULT_CUDA] = {"cuda.failed", false},
        [GPU_FAULT_CUDA_NO_JIT] = {"cuda.no_jit", false},
        [GPU_FAULT_CUDA_WRONG_RESULT] = {"cuda.wrong_result", false},
    };

    for (size_t i = 0; i < GPU_FAULT_COUNT; i++) {
        struct finding_kind kind = *finding_kind(faults[i].id);

        kind.verdict = i == GPU_FAULT_DENIED ? if_denied : kind.verdict;
        if (*errors->faults[i])
            findings_add_as(findings, &kind, faults[i].of_the_node ? NULL : subject,
                            errors->faults[i]);
    }
    judge_omissions(&errors->unanswered, "check.incomplete", subject, findings);
    judge_omissions(&errors->skipped, "check.skipped", subject, findings);
}

static bool is_booting(const struct gpu_evidence *evidence)
{
    return evidence->uptime_us < settings_time_us(evidence->settings, SETTING_BOOT_GRACE);
}

static void judge_faults(const struct gpu_evidence *evidence, struct findings *findings)
{
    const struct gpu_health *health = evidence->health;
    struct driver_errors errors = health->errors;
    bool starting =
        health->fabric == GPU_FABRIC_STARTING || *errors.faults[GPU_FAULT_FABRIC_MANAGER];

    /* No job could run yet, but that is no reason to drain a node that none waits for. */
    if (starting && is_booting(evidence) && !evidence->job_waits) {
        errors.faults[GPU_FAULT_FABRIC_MANAGER][0] = '\0';
        FOUND(evidence, findings, "fabric.starting",
              "the node has just booted, and the fabric manager has not set it up yet");
    } else if (health->fabric == GPU_FABRIC_STARTING) {
        FOUND(evidence, findings, "fabric.down", "the fabric manager has not set it up");
    }
    if (gpu_recovery_is_needed(health->recovery.value))
        errors.faults[GPU_FAULT_RESET_NEEDED][0] = '\0';
    judge_driver_errors(&errors, &evidence->subject, evidence->if_denied, findings);
}

static void judge_recovery(const struct gpu_evidence *evidence, struct findings *findings)
{
    uint64_t action = evidence->health->recovery.value;
    struct finding_kind kind =
        *finding_kind(gpu_recovery_is_needed(action) ? "gpu.reset_needed" : "gpu.recovery");
    char text[128];

    if (gpu_recovery_needs_reboot(action))
        kind.advice = REBOOT;
    if (action != GPU_RECOVERY_NONE)
        findings_add_as(findings, &kind, &evidence->subject,
                        text_format(text, sizeof(text), "the driver says that it needs %s",
                                    recovery_text(action)));
}

static void judge_flags(const struct gpu_evidence *evidence, struct findings *findings)
{
    const struct gpu_health *health = evidence->health;
    const struct {
        bool found;
        const char *id, *text;
    } flags[] = {
        {health->remap_failed, "remap.failed", "a bad row of its memory could not be replaced"},
        {health->remapped_rows.value >= MAX_REMAPPED_ROWS, "remap.failed",
         "too many rows of its memory have gone bad"},
        {health->remap_pending, "remap.pending", "a bad row of its memory waits to be replaced"},
        {health->retire_failed, "retire.failed", "a bad page of its memory could not be set aside"},
        {health->retired_pages.value >= MAX_RETIRED_PAGES, "retire.failed",
         "too many pages of its memory have gone bad"},
        {health->retire_pending, "retire.pending",
         "a bad page of its memory stays in use until a reset"},
        {health->pages_pending, "retire.queued", "bad pages of its memory wait to be set aside"},
        {health->sram_worn, "sram.threshold", "its SRAM has had more errors than NVIDIA allows"},
        {health->unrepairable, "repair.impossible", "its memory is beyond repair"},
        {health->repair_pending, "repair.pending", "a faulty unit of it waits to be replaced"},
        {health->fabric == GPU_FABRIC_BROKEN, "fabric.broken",
         "the fabric manager could not join it to the NVLink fabric, or finds it unhealthy"},
        {health->fabric == GPU_FABRIC_LIMITED, "fabric.limited",
         "it has only part of its NVLink fabric's capacity"},
        {health->compute_prohibited, "mode.prohibited", "its compute mode forbids all work"},
        {health->mig_pending, "mig.pending", "its MIG mode will change at the next reset"},
        {health->mig_on && health->unit_count == 0 && !health->slices_unknown, "mig.missing",
         "it is in MIG mode, but has no instances"},
        {health->persistence_off, "gpu.persistence",
         "persistence mode is off, so every program waits for the driver to start"},
    };

    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].found)
            FOUND(evidence, findings, flags[i].id, "%s", flags[i].text);
}

static void judge_errors(const struct gpu_evidence *evidence, struct findings *findings)
{
    const struct gpu_health *health = evidence->health;
    const struct past_board *past = &evidence->past;
    uint64_t cleared = (uint64_t)past->uncorrected_cleared;
    uint64_t uncorrected = health->uncorrected.value < cleared
                               ? health->uncorrected.value
                               : health->uncorrected.value - cleared;
    uint64_t corrected = rise((uint64_t)past->corrected_before, health->corrected.value);
    double hours = clock_seconds(past->corrected_since_us == 0
                                     ? evidence->uptime_us
                                     : evidence->probed_us - past->corrected_since_us) /
                   3600;

    if (uncorrected > 0)
        FOUND(evidence, findings, health->confines_errors ? "ecc.uncorrected" : "ecc.uncontained",
              "it has had %" PRIu64 " error%s that could not be corrected", uncorrected,
              units_plural(uncorrected));
    if (health->deferred.value > 0)
        FOUND(evidence, findings, "ecc.uncorrected",
              "it has marked %" PRIu64 " piece%s of its memory as spoiled", health->deferred.value,
              units_plural(health->deferred.value));
    if ((double)corrected > MAX_CORRECTED_PER_HOUR * MAX(hours, 1))
        FOUND(evidence, findings, "ecc.corrected", "it has corrected %" PRIu64 " errors in %s",
              corrected, units_duration(hours * 3600).text);
}

/* Only the site knows how many NVLinks are wired, and an idle PCIe link drops its speed. */
static void judge_links(const struct gpu_evidence *evidence, struct findings *findings)
{
    const struct gpu_health *health = evidence->health;
    struct reading links = evidence->settings->expected_nvlinks;
    struct reading width = evidence->settings->expected_pcie_width;

    if (health->links_up.known && !health->mig_on && health->links_up.value < links.value)
        FOUND(evidence, findings, is_booting(evidence) ? "nvlink.training" : "nvlink.down",
              "%" PRIu64 " of its %" PRIu64 " NVLinks are up%s", health->links_up.value,
              links.value, is_booting(evidence) ? ", but the node has just booted" : "");

    uint64_t wanted = width.known ? width.value : health->max_lanes.value;
    if (health->lanes.value > 0 && health->lanes.value < wanted && wanted <= 32) /* 255: unknown */
        FOUND(evidence, findings, width.known ? "pcie.width" : "pcie.narrow",
              "its PCIe link has %" PRIu64 " of %" PRIu64 " lanes", health->lanes.value, wanted);
}

static void judge_slowdown(const struct gpu_evidence *evidence, struct findings *findings)
{
    unsigned slowdown = evidence->health->slowdown;
    int64_t lasted_us = evidence->probed_us - evidence->past.slowed_since_us;
    const char *why = slowdown & GPU_SLOWED_BY_HEAT    ? "it is too hot"
                      : slowdown & GPU_SLOWED_BY_BRAKE ? "the power supply has pulled its brake"
                                                       : "of heat or power";

    if (slowdown && evidence->past.slowed_looks >= MIN_SLOWED_LOOKS &&
        lasted_us >= settings_time_us(evidence->settings, SETTING_SLOWDOWN_LIMIT))
        FOUND(evidence, findings, "slowdown.lasting",
              "its hardware has held its clocks down for %s, because %s",
              units_duration(clock_seconds(lasted_us)).text, why);
    else if (slowdown)
        FOUND(evidence, findings, "slowdown.now", "its hardware holds its clocks down, because %s",
              why);
}

bool judge_is_unwelcome(const struct gpu_evidence *evidence, size_t index)
{
    const struct found_process *process = &evidence->processes[index];
    uint32_t unit = 1U << evidence->health->processes[index].unit;

    if (!(evidence->units & unit) || process->whose.is_tolerated)
        return false;
    if (found_process_is_unseen(process))
        return !(evidence->units_held & unit);
    if (process->whose.class == CLASS_STRANGER)
        return true;
    return evidence->job_waits && (process->intrudes || process->whose.class == CLASS_BACKFILL);
}

/* Return true if a process has a right to the GPU, but keeps the job that waits from using it. */
static bool blocks_job(const struct gpu_evidence *evidence, size_t index)
{
    const struct classified *whose = &evidence->processes[index].whose;

    if (!evidence->job_waits || !evidence->health->compute_exclusive)
        return false;
    return whose->class == CLASS_JOB && !whose->is_tolerated &&
           evidence->units & 1U << evidence->health->processes[index].unit;
}

static void judge_processes(const struct gpu_evidence *evidence, struct findings *findings)
{
    for (size_t i = 0; i < evidence->health->process_count; i++) {
        const struct found_process *process = &evidence->processes[i];
        uint64_t bytes = process->memory_bytes.value;
        bool is_unwelcome = judge_is_unwelcome(evidence, i);

        if (is_unwelcome && bytes > 0)
            FOUND(evidence, findings, "process.leftover", "%s holds %s of its memory",
                  process->name, units_bytes((double)bytes).text);
        else if (is_unwelcome)
            FOUND(evidence, findings, "process.leftover", "%s holds it", process->name);
        else if (blocks_job(evidence, i))
            FOUND(evidence, findings, "mode.busy", "it takes one process at a time, and %s has it",
                  process->name);
    }
}

static bool is_occupied(const struct gpu_unit *unit, uint64_t bytes)
{
    return unit->total_bytes.known && bytes > unit->total_bytes.value / 100 * OCCUPIED_PERCENT;
}

/* What a context itself takes is not counted for its process, so only a quiet unit can be judged.
 */
static void judge_memory(const struct gpu_evidence *evidence, size_t index,
                         struct findings *findings)
{
    const struct gpu_unit *unit = &evidence->health->units[index];

    if (!(evidence->units & ~evidence->units_held & 1U << index))
        return;
    for (size_t i = 0; i < evidence->health->process_count; i++)
        if (evidence->health->processes[i].unit == index)
            return;
    if (unit->used_bytes.value <= LEFTOVER_BYTES)
        return;
    if (unit->processes_unknown)
        FOUND(evidence, findings, "check.incomplete",
              "%s of its memory is in use, and the driver does not say by whom",
              units_bytes((double)unit->used_bytes.value).text);
    else
        FOUND(evidence, findings,
              is_occupied(unit, unit->used_bytes.value) ? "memory.occupied" : "memory.leftover",
              "%s of its memory is in use, by no process that can be seen",
              units_bytes((double)unit->used_bytes.value).text);
}

void judge_gpu(const struct gpu_evidence *evidence, struct findings *findings)
{
    judge_recovery(evidence, findings);
    judge_faults(evidence, findings);
    judge_flags(evidence, findings);
    judge_errors(evidence, findings);
    judge_links(evidence, findings);
    judge_slowdown(evidence, findings);
    judge_processes(evidence, findings);
    for (size_t i = 0; i < evidence->health->unit_count; i++)
        judge_memory(evidence, i, findings);
}

bool judge_driver_errors_stops_cuda(const struct driver_errors *errors)
{
    for (size_t i = 0; i < GPU_FAULT_COUNT; i++)
        if (*errors->faults[i] && i != GPU_FAULT_INFOROM && i != GPU_FAULT_UVM_REPAIRED)
            return true;
    return false;
}

bool judge_is_unfit_for_cuda(const struct gpu_health *health, size_t unit)
{
    return judge_driver_errors_stops_cuda(&health->errors) || !health->answers ||
           health->compute_prohibited || gpu_recovery_is_needed(health->recovery.value) ||
           health->fabric == GPU_FABRIC_STARTING ||
           is_occupied(&health->units[unit], health->units[unit].used_bytes.value);
}

void judge_event(const struct past_event *past, const struct subject *subject,
                 const struct gpu_health *health, struct findings *findings)
{
    const struct gpu_event *event = &past->event;
    struct xid_entry entry = xid_lookup(event);
    struct finding_kind kind = {entry.id, entry.verdict, 0, entry.advice};
    enum severity chosen = SEVERITY_OK;
    char text[256];

    /* The driver's present word counts for more than an old line. */
    if (event->recovery.known && health && health->recovery.known)
        return;
    if (event->kind == GPU_EVENT_INIT_FAILED && health && health->answers)
        kind = (struct finding_kind){entry.id, SEVERITY_WARN, 0, "It has started since. " WATCH};

    /* A line that names no device may be about one that is none of ours. */
    if (!*event->pci)
        kind.verdict =
            event->kind == GPU_EVENT_INIT_FAILED ? SEVERITY_OK : MIN(kind.verdict, SEVERITY_WARN);
    if (event->kind == GPU_EVENT_AMD_RESET_BEGIN)
        kind.traits = FINDING_MAY_PASS;
    verdict_override(findings->overrides, entry.id, &chosen);
    if (kind.verdict == SEVERITY_OK && chosen <= SEVERITY_OK)
        return;
    text_format(text, sizeof(text), "%s (in the kernel's log", entry.text);
    if (past->count > 1)
        text_append(text, sizeof(text), " %" PRIu64 " times", past->count);
    findings_add_as(findings, &kind, subject, text_append(text, sizeof(text), ")"));
}
