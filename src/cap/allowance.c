#include "cap/allowance.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

static const struct {
    const char *gres, *unit;
} words[SHARING_KIND_COUNT] = {
    [SHARING_SHARD] = {.gres = "shard", .unit = "shards"},
    [SHARING_MPS] = {.gres = "mps", .unit = "parts of mps"},
};

/* Return the bytes in so many parts of a GPU.  They are rounded down to a MiB, so that all the
 * shares together fit. */
static uint64_t share_of(uint64_t usable_bytes, uint64_t parts, uint64_t of)
{
    if (parts >= of)
        return usable_bytes;
    return usable_bytes / MIB * parts / of * MIB;
}

struct cap_device cap_device_for_job(const struct job_cap *cap, const struct cap_device *device)
{
    struct cap_device given = *device;

    if (!device->index.known)
        return given;
    for (size_t i = 0; i < device->other_index_count && cap->grant.parts[given.index.value] == 0;
         i++)
        if (cap->grant.parts[device->other_indexes[i]] > 0)
            given.index = reading_of(device->other_indexes[i]);
    if (cap->usable_bytes[given.index.value] > 0)
        given.usable_bytes = reading_of(cap->usable_bytes[given.index.value]);
    return given;
}

struct allowance allowance_of(const struct job_cap *cap, const struct cap_device *device)
{
    const struct grant *grant = &cap->grant;
    uint64_t index = device->index.value;

    if (!device->index.known || grant->parts[index] == 0)
        return (struct allowance){.cap_bytes = reading_of(0)};

    struct allowance allowance = {
        .granted = true,
        .parts = grant->parts[index],
        .of = grant->of[index],
    };
    if (allowance.of == 0) /* Slurm did not say, so its files must */
        allowance.of = device->parts[grant->kind];
    if (device->usable_bytes.known && allowance.of > 0)
        allowance.share_bytes =
            reading_of(share_of(device->usable_bytes.value, allowance.parts, allowance.of));
    if (allowance.parts < allowance.of)
        allowance.cap_bytes = allowance.share_bytes;
    reading_keep_min(&allowance.cap_bytes, cap->asked_bytes);
    return allowance;
}

/* Return true if the cap is the user's own --gpu-mem, and not the job's share. */
static bool is_own_choice(const struct job_cap *cap, const struct allowance *allowance)
{
    return cap->asked_bytes.known && cap->asked_bytes.value == allowance->cap_bytes.value;
}

char *allowance_name(const struct job_cap *cap, const struct allowance *allowance, char *text,
                     size_t size)
{
    if (is_own_choice(cap, allowance))
        return text_copy(text, size, "--gpu-mem");
    return text_format(text, size, "share of %" PRIu64 " of %" PRIu64 " %s", allowance->parts,
                       allowance->of, words[cap->grant.kind].unit);
}

char *allowance_advice(const struct job_cap *cap, const struct allowance *allowance, char *text,
                       size_t size)
{
    if (!allowance->granted)
        return text_copy(text, size,
                         "Use only the GPUs in $CUDA_VISIBLE_DEVICES, or ask Slurm for more.");
    if (is_own_choice(cap, allowance))
        return text_copy(text, size, "Raise --gpu-mem, or leave it out.");

    double part_bytes = (double)allowance->share_bytes.value / (double)allowance->parts;
    return text_format(text, size, "Ask for more with --gres=%s:N; each is %s.",
                       words[cap->grant.kind].gres, units_bytes(part_bytes).text);
}

int allowance_check(const struct job_cap *cap, const struct cap_device *device,
                    uint64_t asked_bytes, struct err *err)
{
    const struct allowance allowance = allowance_of(cap, device);
    uint64_t usable_bytes = device->usable_bytes.value;
    uint64_t needed = allowance.parts;

    if (!allowance.share_bytes.known || asked_bytes <= allowance.share_bytes.value)
        return 0;
    if (asked_bytes > usable_bytes)
        return err_set(err, 0,
                       "--gpu-mem asks for %s, but the GPU has only %s; ask for a larger one. The "
                       "option is a ceiling, and chooses no GPU",
                       units_bytes((double)asked_bytes).text,
                       units_bytes((double)usable_bytes).text);
    while (share_of(usable_bytes, needed, allowance.of) < asked_bytes)
        needed++;
    return err_set(err, 0,
                   "--gpu-mem asks for %s, but %" PRIu64 " of %" PRIu64
                   " %s give only %s; ask for --gres=%s:%" PRIu64,
                   units_bytes((double)asked_bytes).text, allowance.parts, allowance.of,
                   words[cap->grant.kind].unit,
                   units_bytes((double)allowance.share_bytes.value).text,
                   words[cap->grant.kind].gres, needed);
}
