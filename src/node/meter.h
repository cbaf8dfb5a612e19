/* meter.h - counters of a whole node: its energy, and its network and file-system traffic. */
#ifndef NODE_METER_H
#define NODE_METER_H

#include "base/err.h"
#include "node/counter.h"

/* One kernel file, or one line of it. */
struct meter_input {
    int fd;
    struct reading (*parse)(const char *text); /* to microjoules, microwatts or bytes */
    struct counter counter;
};

struct meter {
    char name[128];
    const char *covers; /* stored in recordings: see docs/recording-format.md */
    const char *source;
    /* Energy has one input.  Traffic has two: in, then out. */
    struct meter_input inputs[2];
    size_t input_count;
};

/* Return true for a meter of energy, and false for one of traffic. */
static inline bool meter_counts_energy(const struct meter *meter)
{
    return meter->input_count == 1;
}

struct meter_list {
    struct meter *meters;
    size_t count;
};

struct meter_source {
    const char *id; /* stable: it names the warning and the doctor's row */
    const char *title;
    /* Add every meter that can be read, and leave in `err` why another could not. */
    void (*find)(int root, struct meter_list *list, struct err *err);
};

extern const struct meter_source meter_sources[];
extern const size_t meter_source_count;

/* Call source->find(), and label what it adds.  If it adds nothing, fail with the remedy, or
 * with the code ENOENT where the node has no such meter. */
int meter_find(const struct meter_source *source, int root, struct meter_list *list,
               struct err *err);

/* Close every meter, and leave the list empty. */
void meter_list_free(struct meter_list *list);

/* Read the meter's inputs, and update their counters. */
void meter_update(struct meter *meter, int64_t now_us);

#endif
