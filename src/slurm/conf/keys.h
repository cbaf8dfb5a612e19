/* keys.h - the releases of Slurm that we know, and the keys of their files.
 *
 * A release is one number: 24.11 is 2411.
 */
#ifndef SLURM_CONF_KEYS_H
#define SLURM_CONF_KEYS_H

#include "base/namemap.h"
#include "base/units.h"

enum { CONF_OLDEST = 2011, CONF_NEWEST = 2605, CONF_RELEASE_COUNT = 10 };

extern const unsigned conf_releases[CONF_RELEASE_COUNT];

/* Return the release as people write it: "24.11". */
struct label conf_release_name(unsigned release);

/* Return the first release that we know after this one, or 0 after the newest. */
unsigned conf_release_after(unsigned release);

/* Return true if `release` lies from `since` to `until`.  Either is 0 if there is no such bound. */
static inline bool conf_release_within(unsigned release, unsigned since, unsigned until)
{
    return release >= since && (until == 0 || release <= until);
}

/* Where a key may stand: at the start of a file's line, or later on a line of one kind. */
enum conf_section {
    CONF_GLOBAL,
    CONF_NODE,
    CONF_PARTITION,
    CONF_NODE_SET,
    CONF_DOWN_NODES,
    CONF_FRONT_END,
    CONF_POWER_ACTION,
    CONF_GRES_GLOBAL,
    CONF_GRES,
    CONF_CGROUP,
    CONF_ACCT_GATHER,
    CONF_SECTION_COUNT,
};

enum conf_type { CONF_TEXT, CONF_BOOL, CONF_U16, CONF_U32, CONF_U64, CONF_REAL };

struct conf_key {
    enum conf_section section;
    enum conf_type type;
    /* Each is 0 if it does not apply: the first release that has the key, the first that ignores
     * it with a message, and the last that has it. */
    unsigned since, defunct, until;
    const char *name;
};

struct conf_keys {
    struct namemap by_name[CONF_SECTION_COUNT];
    struct texts names[CONF_SECTION_COUNT];
};

/* Fill `keys`, which starts zeroed, with the keys of every release. */
void conf_keys_load(struct arena *arena, struct conf_keys *keys);

/* Return the section's key of this name, in any case and of any release, or NULL. */
const struct conf_key *conf_keys_find(const struct conf_keys *keys, enum conf_section section,
                                      const char *name);

#endif
