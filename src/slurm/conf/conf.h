/* conf.h - slurm.conf and the files beside it: their lines, and the cluster that they describe.
 *
 * The reader judges nothing and never gives up on a line.  It keeps what Slurm would refuse,
 * marked, and goes on with what was probably meant, so that one slip causes one complaint.  It
 * looks up no host or user.  Everything lives in the arena.
 */
#ifndef SLURM_CONF_CONF_H
#define SLURM_CONF_CONF_H

#include <sys/types.h>

#include "slurm/conf/value.h"

enum {
    CONF_MAX_NODES = 1 << 20,
    CONF_MAX_DEVICES = 1024, /* on one line of gres.conf, and such lines for one node */
    CONF_MAX_ENTRIES = 100,  /* pairs on a line, or entries in a list such as Gres= */
};

enum conf_kind { SLURM_CONF, GRES_CONF, CGROUP_CONF, ACCT_GATHER_CONF, CONF_KIND_COUNT };

extern const char *const conf_file_names[CONF_KIND_COUNT];

struct conf_pairs LIST_OF(const struct conf_pair);
struct conf_lines LIST_OF(struct conf_line);
struct conf_nodes LIST_OF(struct conf_node);
struct conf_devices LIST_OF(const struct conf_device);
struct conf_partitions LIST_OF(struct conf_partition);

struct conf_file {
    const char *path;
    const char *text; /* NULL if it could not be read; `problem` says why */
    struct err problem;
    enum conf_kind kind;
    mode_t mode;
    ino_t inode;
    bool has_bom;
    bool is_spare; /* it is not where it should be, and this one stands in */
    struct conf_lines lines;
};

struct conf_pair {
    const struct conf_line *line;
    const struct conf_key *key; /* NULL if nothing is close */
    const char *name, *value;   /* as written */
    uint64_t number;
    unsigned row;        /* the physical line */
    unsigned start, end; /* in line->text */
    enum conf_fault fault;
    bool misspelled; /* `key` is a guess */
    bool empty;      /* the line ends at its = */
    bool spaced;     /* a blank follows its = */
    char sign;       /* the + of "Key+=", or 0 */
};

/* A logical line that is not blank. */
struct conf_line {
    const struct conf_file *file;
    const char *source; /* in file->text */
    const char *text;   /* joined, without comments and escapes */
    unsigned row, row_count;
    size_t order;                /* of reading */
    enum conf_section section;   /* of the pairs that follow the first */
    bool is_record;              /* more than one pair may stand on it */
    struct conf_pairs pairs;     /* may be empty */
    struct conf_pairs inherited; /* from DEFAULT lines */
    const char *junk;            /* in `text`: the first thing that is no pair */
    const char *include;         /* the name after Include */
    const struct conf_file *included;
};

/* A list of names in a value. */
struct conf_names {
    const struct conf_pair *pair;
    struct texts names;
    const char *problem; /* why `names` is empty */
    bool has_suffix;     /* as in hostlist.h */
};

/* The nodes of one NodeName line, with the values that Slurm settles on. */
struct conf_group {
    const struct conf_line *line;
    struct conf_nodes nodes;
    unsigned boards, sockets, cores, threads, cpus; /* cores per socket, threads per core */
    uint64_t memory_mib, reserved_mib;
    struct conf_gres_list gres;
    uint64_t gpus;
    const struct conf_pair *miscounted; /* a list that is not one per node */
};

struct conf_node {
    const char *name, *hostname, *address, *port;
    const struct conf_group *group;
    /* Earlier nodes: one of this name, which is the one that counts, and one whose slurmd has the
     * same address or host name, and the same port. */
    const struct conf_node *namesake, *twin;
    struct conf_devices devices; /* only the lines that name it; see conf_devices_of() */
    struct conf_partitions partitions;
    const void *mark; /* the last list that it was added to */
};

/* A partition or a node set. */
struct conf_partition {
    const struct conf_line *line;
    const char *name;
    struct conf_nodes nodes;
    bool has_plain_nodes;                  /* without GPUs */
    struct texts unknown_names;            /* those in Nodes= that are no node's or node set's */
    const struct conf_partition *namesake; /* an earlier one of this name */
};

/* A line of gres.conf that declares a resource. */
struct conf_device {
    const struct conf_line *line;
    const char *name, *type;
    struct conf_nodes nodes;
    bool for_all;                  /* it has no NodeName */
    const struct conf_pair *file;  /* File, Files or MultipleFiles */
    const struct conf_pair *cores; /* Cores or CPUs */
    struct texts files;
    uint64_t count;
};

struct conf {
    struct arena *arena;
    unsigned release;
    struct conf_keys keys;
    const struct conf_file *files[CONF_KIND_COUNT];
    struct conf_lines lines; /* of all files, includes in their place */
    bool incomplete;         /* a file or list could not be read, so absence proves nothing */
    bool has_front_end;
    struct namemap settings; /* the last pair of each key that stands alone on a line */

    struct LIST_OF(struct conf_group) groups;
    struct conf_nodes nodes; /* each name once */
    struct conf_partitions partitions, node_sets;
    struct namemap node_names, partition_names, node_set_names, slurmds;
    struct conf_devices devices, devices_for_all;
    struct LIST_OF(const struct conf_names) odd_lists; /* with a problem or a suffix */
    uint64_t names_spent, guesses_spent;
};

struct conf_source {
    const char *path;         /* of slurm.conf, or of its folder */
    const char *spare_folder; /* where to look for a file that is not beside it; may be NULL */
    const char *texts[CONF_KIND_COUNT]; /* with texts[SLURM_CONF], these stand for all the files */
    unsigned release;
};

/* Read slurm.conf, the files beside it and all that they include.  Return NULL only if slurm.conf
 * itself cannot be read. */
struct conf *conf_read(struct arena *arena, const struct conf_source *source, struct err *err);

/* Return the path of this machine's slurm.conf: `preferred` unless it is NULL or empty, else
 * $SLURM_CONF or the first of the usual places that exists.  Return NULL if there is none. */
const char *conf_installed_path(const char *preferred);

/* Return the folders of Slurm's plugins: those of PluginDir, or else the usual places. */
struct texts conf_plugin_folders(const struct conf *conf);

/* Return the path of the file `name` in the folder of `path`.  An absolute `name` stays as
 * it is. */
const char *conf_beside(struct arena *arena, const char *path, const char *name);

/* These return the last pair with this key, which must be spelled as in keys.c, or NULL if there is
 * none.  conf_setting() looks at the pairs that stand alone on a line, and conf_own() at those of
 * one line.  conf_get() goes on to what that line inherits from DEFAULT lines. */
const struct conf_pair *conf_setting(const struct conf *conf, const char *key);
const struct conf_pair *conf_own(const struct conf_line *line, const char *key);
const struct conf_pair *conf_get(const struct conf_line *line, const char *key);

/* Return the pair with this key that the line has from DEFAULT lines, even if its own overrides it.
 */
const struct conf_pair *conf_inherited(const struct conf_line *line, const char *key);

/* These do the same for `key`, and if the line lacks it, for `other`. */
const struct conf_pair *conf_own_either(const struct conf_line *line, const char *key,
                                        const char *other);
const struct conf_pair *conf_get_either(const struct conf_line *line, const char *key,
                                        const char *other);

/* Return the pair's value, or `fallback` if the pair is NULL. */
static inline const char *conf_text(const struct conf_pair *pair, const char *fallback)
{
    if (!pair)
        return fallback;
    return pair->value;
}

/* Return the pair's number, or `fallback` if the pair is NULL or Slurm would refuse its value. */
static inline uint64_t conf_number(const struct conf_pair *pair, uint64_t fallback)
{
    if (!pair || pair->fault != CONF_FINE)
        return fallback;
    return pair->number;
}

/* Return the first pair's value, which is what a record is called.  The line must have a pair. */
const char *conf_line_name(const struct conf_line *line);

/* Return true if the line starts with this key. */
bool conf_line_is(const struct conf_line *line, const char *key);

/* These return the first node or partition of this name, or NULL. */
struct conf_node *conf_find_node(const struct conf *conf, const char *name);
struct conf_partition *conf_find_partition(const struct conf *conf, const char *name);

/* Return the node of this NodeName, or else the only one with this NodeHostname, or NULL. */
const struct conf_node *conf_find_host(const struct conf *conf, const char *name);

/* Return true if priority/multifactor is in force. */
bool conf_weighs_priorities(const struct conf *conf);

/* Return true if the group's nodes are declared with State=CLOUD. */
bool conf_is_cloud(const struct conf_group *group);

/* Return the lines of gres.conf that this node's slurmd takes in.  Each call may make a new list.
 */
struct conf_devices conf_devices_of(const struct conf *conf, const struct conf_node *node);

/* Return the AutoDetect that holds for the node, or NULL if there is none or it is off. */
const struct conf_pair *conf_autodetect_of(const struct conf *conf, const struct conf_node *node);

/* These return SelectType, less its "select/", and SelectTypeParameters, or the release's defaults.
 */
const char *conf_select_type(const struct conf *conf);
const char *conf_select_parameters(const struct conf *conf);

/* Return true if SelectTypeParameters makes memory a resource that jobs are given. */
bool conf_schedules_memory(const struct conf *conf);

/* Return true if a setting's value has this text in it, in any case, which is how Slurm finds most
 * plugins and parameters. */
bool conf_mentions(const struct conf *conf, const char *key, const char *text);

#endif
