/* This file holds what is known of the power sensors of each family of NVIDIA's GPUs. */
#include "gpu/sensor.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/plausible.h"
#include "base/text.h"
#include "gpu/nvidia/nvidia.h"

#define OF(family) (1U << SENSOR_##family)

static const struct family_facts {
    const char *name;
    int last_capability; /* times ten */
    int period_ms, plain_window_ms, instant_window_ms;
    bool assumed;
    unsigned may_be;    /* other families, whose boards' errors count too */
    const char *models; /* patterns for whole words */
} families[SENSOR_NONE] = {
    /* The first two rise slowly, like a capacitor's charge, which is taken as a long window. */
    [SENSOR_KEPLER] = {"kepler", 35, 100, 1000, 1000, true, 0, "K[24]0|K[24]0[CMSTX]*|KEPLER"},
    [SENSOR_MAXWELL] = {"maxwell", 59, 100, 1000, 1000, true, 0,
                        "K80|K620|M[146]0|M[2-6]000|GTX 9?0|GTX TITAN X|MAXWELL"},
    [SENSOR_PASCAL] = {"pascal", 72, 20, 10, 10, false, 0,
                       "[PV]100|V100S|G[PV]100|P4|P40|P[2-6]000|10[5-8]0|TITAN V|TITAN XP|"
                       "PASCAL|VOLTA"},
    [SENSOR_TURING] = {"turing", 75, 100, 100, 100, false, 0,
                       "T4|T4G|20[678]0|16[356]0|TITAN RTX|QUADRO RTX|TURING"},
    [SENSOR_A100] = {"a100", 80, 100, 25, 25, false, 0, "A[18]00|A100X|A30"},
    [SENSOR_AMPERE] = {"ampere", 87, 100, 1000, 100, false, 0,
                       "A2|A10|A10G|A16|A40|A[1-6][05]00|30[5-9]0|AMPERE"},
    [SENSOR_ADA] = {"ada", 89, 100, 1000, 100, false, 0, "L[24]|L[24]0|L40S|40[5-9]0|ADA"},
    [SENSOR_HOPPER] = {"hopper", 90, 100, 1000, 25, false, 0, "H20|H[128]00|GH200|HOPPER"},
    [SENSOR_LATER] = {"later", INT32_MAX, 100, 1000, 100, true, 0,
                      "B[123]00|GB10|GB[23]00|50[5-9]0|RTX PRO|BLACKWELL"},
    [SENSOR_LIKE_PASCAL] = {"like-pascal", 0, 20, 200, 200, true, OF(KEPLER) | OF(PASCAL), ""},
    [SENSOR_LIKE_A100] = {"like-a100", 0, 100, 100, 100, true, OF(A100) | OF(TURING), ""},
    [SENSOR_LIKE_AMPERE] = {"like-ampere", 0, 100, 1000, 100, true, OF(AMPERE) | OF(ADA), ""},
    [SENSOR_LIKE_AVERAGE] = {"like-average", 0, 100, 1000, 1000, true,
                             OF(MAXWELL) | OF(AMPERE) | OF(ADA), ""},
    [SENSOR_ANY] = {"any", 0, 100, 1000, 100, true, ~0U, ""},
};

/* The study's fits of reading = gain * truth + offset.  It made up to six for a board, and these
 * are the outer ones.  A fit says nothing beyond the board's rated power. */
static const struct sensor_fit {
    enum sensor_family family;
    double gain, offset_w, rated_w;
} fits[] = {
    {SENSOR_KEPLER, 1.024, 0.8, 235},   /* K40m */
    {SENSOR_MAXWELL, 0.964, -6.3, 150}, /* K80 */
    {SENSOR_MAXWELL, 1.150, -9.4, 45},  /* Quadro K620 */
    {SENSOR_MAXWELL, 0.969, 1.8, 250},  /* M40 */
    {SENSOR_MAXWELL, 1.010, 1.4, 250},  /* GTX Titan X */
    {SENSOR_PASCAL, 1.064, -5.4, 180},  /* GTX 1080 */
    {SENSOR_PASCAL, 0.998, -0.3, 250},  /* GTX 1080 Ti */
    {SENSOR_PASCAL, 1.025, -2.6, 250},  /* Titan X */
    {SENSOR_PASCAL, 0.993, 1.0, 250},   /* P100 */
    {SENSOR_TURING, 0.968, 16.0, 175},  /* RTX 2060 Super */
    {SENSOR_TURING, 1.021, 10.6, 175},  /* RTX 2060 Super */
    {SENSOR_TURING, 0.962, -5.2, 250},  /* RTX 2080 Ti */
    {SENSOR_TURING, 0.971, -6.6, 250},  /* RTX 2080 Ti */
    {SENSOR_A100, 0.954, -1.2, 250},    /* A100 PCIe */
    {SENSOR_AMPERE, 1.005, -5.6, 290},  /* RTX 3070 Ti */
    {SENSOR_AMPERE, 0.948, 1.4, 350},   /* RTX 3090, EVGA */
    {SENSOR_AMPERE, 1.008, -8.5, 350},  /* RTX 3090, Alienware */
    {SENSOR_AMPERE, 0.873, 15.7, 230},  /* RTX A5000 */
    {SENSOR_AMPERE, 0.908, 6.3, 230},   /* RTX A5000 */
    {SENSOR_ADA, 1.044, -22.6, 450},    /* RTX 4090 */
    {SENSOR_ADA, 1.053, -24.0, 450},    /* RTX 4090 */
};

const char *sensor_family_name(enum sensor_family family)
{
    return families[family].name;
}

enum sensor_family sensor_family_named(const char *name)
{
    enum sensor_family family = 0;

    while (family < SENSOR_NONE && strcmp(families[family].name, name) != 0)
        family++;
    return family;
}

/* Put a model's name in capitals, with a blank around each word: "rtx3090_ti" becomes " RTX 3090 TI
 * ". */
static void spell_as_words(const char *model, char *words, size_t size)
{
    text_copy(words, size, " ");
    for (const char *at = model; *at; at++) {
        unsigned char letter = (unsigned char)*at;
        bool starts_number = isdigit(letter) && text_ends_with(words, "TX");
        bool starts_ti = text_ends_with(words, "0") && strncasecmp(at, "ti", 2) == 0;

        if (starts_number || starts_ti)
            text_append(words, size, " ");
        if (isalnum(letter))
            text_append(words, size, "%c", toupper(letter));
        else
            text_append(words, size, " ");
    }
    text_append(words, size, " ");
}

/* Return true if one of `patterns`, which have bars between them, is among the words. */
static bool names_one_of(const char *words, const char *patterns)
{
    const char *at = patterns;

    while (*at) {
        int length = (int)strcspn(at, "|");
        char pattern[32];

        text_format(pattern, sizeof(pattern), "* %.*s *", length, at);
        if (fnmatch(pattern, words, 0) == 0)
            return true;
        at += length;
        if (*at == '|')
            at++;
    }
    return false;
}

enum sensor_family sensor_family_of_model(const char *model)
{
    char words[128];

    spell_as_words(model, words, sizeof(words));
    for (int family = SENSOR_LATER; family >= 0; family--)
        if (names_one_of(words, families[family].models))
            return (enum sensor_family)family;
    return SENSOR_NONE;
}

double sensor_highest_limit_w(enum sensor_family family, const char *model)
{
    /* These leave room for the boards that makers let their owners overclock. */
    static const double of_family_w[SENSOR_NONE + 1] = {
        [SENSOR_KEPLER] = 400, [SENSOR_MAXWELL] = 400, [SENSOR_PASCAL] = 450,
        [SENSOR_TURING] = 520, [SENSOR_A100] = 500,    [SENSOR_AMPERE] = 550,
        [SENSOR_ADA] = 670,    [SENSOR_HOPPER] = 1000,
    };
    const double slot_w = 75;
    const double laptop_w = 200;
    char words[128];

    spell_as_words(model, words, sizeof(words));
    if (names_one_of(words, "LAPTOP|MOBILE"))
        return laptop_w;

    /* These have no power cable. */
    if (names_one_of(words, "P4|T4|T4G|A2|L4|[APT][46]00|[APT]1000|[AP]2000|2000 ADA|SFF"))
        return slot_w;
    if (of_family_w[family] > 0)
        return of_family_w[family];
    return ANY_GPU_LIMIT_W;
}

enum sensor_family sensor_family_of_capability(int major, int minor)
{
    enum sensor_family family = 0;

    while (10 * major + minor > families[family].last_capability)
        family++;
    return family;
}

struct gpu_sensor sensor_timing(enum sensor_family family, bool instant)
{
    const struct family_facts *found = &families[family];
    int window_ms = instant ? found->instant_window_ms : found->plain_window_ms;

    return (struct gpu_sensor){
        .period_us = found->period_ms * MS_US,
        .window_us = window_ms * MS_US,
        .assumed = found->assumed,
    };
}

bool sensor_is_smooth(enum sensor_family family)
{
    if (family == SENSOR_NONE || family == SENSOR_LIKE_PASCAL)
        return false;
    return families[family].instant_window_ms > families[family].period_ms;
}

struct gpu_sensor nvidia_sensor(int major, int minor, bool instant)
{
    return sensor_timing(sensor_family_of_capability(major, minor), instant);
}

struct sensor_error sensor_published_error(enum sensor_family family, double reading_w)
{
    struct sensor_error error = {0};

    if (family == SENSOR_NONE)
        return error;

    unsigned wanted = (1U << family) | families[family].may_be;
    for (size_t i = 0; i < COUNT_OF(fits); i++) {
        const struct sensor_fit *fit = &fits[i];

        if (!(wanted & (1U << fit->family)))
            continue;

        double watts = fmin(reading_w, fit->rated_w);
        double excess_w = (watts - fit->offset_w) / fit->gain - watts;

        error.above_w = fmax(error.above_w, excess_w);
        error.below_w = fmax(error.below_w, -excess_w);
    }
    return error;
}

struct reading nvidia_throttle(struct reading reasons)
{
    const uint64_t heat =
        nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown;
    const uint64_t hardware =
        nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
    uint64_t bits = 0;

    if (reasons.value & nvmlClocksEventReasonSwPowerCap)
        bits |= GPU_THROTTLED_BY_POWER;

    /* Heat sets the general slowdown bit as well as its own. */
    if (reasons.value & heat)
        bits |= GPU_THROTTLED_BY_HEAT;
    else if (reasons.value & hardware)
        bits |= GPU_THROTTLED_BY_HARDWARE;
    return (struct reading){.known = reasons.known, .value = bits};
}
