/* The caps on GPU memory in the command's environment, and what their ledgers say. */
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "ledger/ledger.h"
#include "measure/caps.h"
#include "measure/source.h"

/* A peak that keeps rising must not fill the recording. */
#define SPACING_US (2 * SECOND_US)

struct watched_caps {
    struct sink *sink;
    struct caps caps;
    struct ledger_figures told[TERMS_MAX_NESTED][LEDGER_COLUMNS];
    int fds[TERMS_MAX_NESTED]; /* kept, since the job's end may remove a file before our last look
                                */
    bool absent_at_first[TERMS_MAX_NESTED];
    int64_t looked_us;
};

static void tell(struct sink *sink, const struct cap_terms *terms, const char *gpu,
                 const struct ledger_figures *figures)
{
    bool counts = !terms->by_driver;

    sink_give(sink, FRAME_CAP,
              json_object_of((struct json_member[]){
                  {"id", json_from_text(terms->ledger)},
                  {"name", json_from_text(terms->name)},
                  {"advice", json_from_text(terms->advice)},
                  {"layer", json_string(terms->by_driver ? "driver" : "library")},
                  {"gpu", json_from_text(gpu)},
                  {"bytes", json_from_reading(reading_of(terms_bytes(terms, gpu ?: "")))},
                  {"peak_bytes", json_from_reading((struct reading){counts, figures->peak_bytes})},
                  {"refusals", json_from_reading((struct reading){counts, figures->refusals})},
                  {"largest_refused_bytes",
                   json_from_reading((struct reading){
                       figures->refusals > 0, MIN(figures->largest_refused_bytes, INT64_MAX)})},
                  {0},
              }));
}

/* As the terms spell it, if they list it. */
static const char *spell(const struct cap_terms *terms, const char *bare, char *uuid, size_t size)
{
    for (size_t i = 0; i < terms->gpu_count; i++)
        if (strcasecmp(terms_bare_uuid(terms->gpus[i].uuid), bare) == 0)
            return terms->gpus[i].uuid;
    return text_format(uuid, size, "GPU-%s", bare);
}

static void look(struct watched_caps *watched, size_t index)
{
    const struct cap_terms *terms = &watched->caps.terms[index];
    struct ledger_figures now[LEDGER_COLUMNS], *told = watched->told[index];
    int *fd = &watched->fds[index];
    char uuid[sizeof(terms->gpus[0].uuid)];

    if (*fd < 0)
        *fd = open(terms->ledger, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (*fd < 0 || !ledger_read(*fd, now))
        return;
    for (size_t i = 0; i < LEDGER_COLUMNS; i++) {
        if (now[i].peak_bytes == told[i].peak_bytes && now[i].refusals == told[i].refusals)
            continue;
        told[i] = now[i];
        tell(watched->sink, terms, spell(terms, now[i].uuid, uuid, sizeof(uuid)), &now[i]);
    }
}

static void introduce(struct sink *sink, const struct cap_terms *terms)
{
    static const struct ledger_figures unused;

    for (size_t i = 0; i < terms->gpu_count; i++)
        tell(sink, terms, terms->gpus[i].uuid, &unused);
    if (terms->gpu_count == 0)
        tell(sink, terms, NULL, &unused);
}

/* On other nodes than its own, nobody else would remove the ledger of `run --gpu-mem`. */
static void remove_visitor(const struct watched_caps *watched, size_t index)
{
    const struct cap_terms *terms = &watched->caps.terms[index];

    if (terms->roams && watched->absent_at_first[index] && ledger_is_vacant(watched->fds[index]))
        unlink(terms->ledger);
}

static int64_t step(void *state, const struct tick *tick)
{
    struct watched_caps *watched = state;

    if (tick->cause != TICK_FIRST && tick->cause != TICK_LAST &&
        tick->now_us < watched->looked_us + SPACING_US)
        return NEVER_US;
    watched->looked_us = tick->now_us;
    for (size_t i = 0; i < watched->caps.count; i++) {
        if (tick->cause == TICK_FIRST)
            introduce(watched->sink, &watched->caps.terms[i]);
        if (!watched->caps.terms[i].by_driver)
            look(watched, i);
        if (tick->cause == TICK_FIRST)
            watched->absent_at_first[i] = watched->fds[i] < 0;
        if (tick->cause == TICK_LAST)
            remove_visitor(watched, i);
    }
    return NEVER_US;
}

static void *open_caps(const struct sampler_plan *plan, struct outlet *outlet)
{
    static struct watched_caps watched;

    caps_read(&watched.caps, plan->environment);
    watched.sink = outlet->sink;
    for (size_t i = 0; i < TERMS_MAX_NESTED; i++)
        watched.fds[i] = -1;
    return watched.caps.count > 0 ? &watched : NULL;
}

const struct source cap_source = {.open = open_caps, .step = step};
