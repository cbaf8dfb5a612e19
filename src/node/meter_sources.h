/* meter_sources.h - what the files that find meters share with meter.c. */
#ifndef NODE_METER_SOURCES_H
#define NODE_METER_SOURCES_H

#include "node/meter.h"

struct meter_file {
    const char *name;
    struct reading (*parse)(const char *text);
};

/* Open one or two files in `dir`, check that they can be read, and add a meter.  Return it, or NULL
 * on failure.  A refusal already in `err` is then kept, as it is the one that the user can act
 * on. */
struct meter *meter_add(struct meter_list *list, int root, const char *dir, const char *name,
                        const char *covers, const struct meter_file *files, size_t count,
                        struct err *err);

/* These are the find() functions of meter_sources[]. */
void meter_find_rapl(int root, struct meter_list *list, struct err *err);
void meter_find_cray(int root, struct meter_list *list, struct err *err);
void meter_find_hwmon(int root, struct meter_list *list, struct err *err);
void meter_find_infiniband(int root, struct meter_list *list, struct err *err);
void meter_find_ethernet(int root, struct meter_list *list, struct err *err);
void meter_find_lustre(int root, struct meter_list *list, struct err *err);

/* These turn a meter's file into microjoules or bytes.  Text of another form gives an unknown. */
struct reading meter_parse_cray_joules(const char *text);
struct reading meter_parse_infiniband_words(const char *text);
struct reading meter_parse_lustre_read(const char *text);
struct reading meter_parse_lustre_written(const char *text);

#endif
