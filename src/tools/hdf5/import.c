/* Slurm's profiles: finding each step on each node in them.  series.c reads the tables. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/datetime.h"
#include "base/text.h"
#include "record/role.h"
#include "tools/hdf5/parts.h"
#include "tools/hdf5/series.h"

struct import {
    const char *folder;
    json_t *seen;     /* each step on each node, which a node file and a merged one may both have */
    json_t *warned;   /* ids */
    int64_t shift_us; /* from Unix time to the local clock, on which logs of nvidia-smi are */
    const char *path;
    char job[32];
    size_t found; /* in this file */
};

static json_t *describe_run(const struct import *import, const struct profile *profile,
                            const char *node, hid_t group)
{
    double cpus = h5_number(group, "CPUs per Task") * h5_number(group, "Number of Tasks");
    char name[256];

    return json_object_of((struct json_member[]){
        {"writer", json_string("gpuward " GPUWARD_VERSION)},
        {"imported", json_string("slurm-hdf5")},
        {"file", json_from_text(text_copy(name, sizeof(name), basename(import->path)))},
        {"role", json_string(role_name(ROLE_STEP))},
        {"node", json_from_text(node)},
        {"job_id", json_from_text(*import->job ? import->job : NULL)},
        {"step", json_from_text(profile->step)},
        {"time_us", json_integer(profile->start_us + profile->shift_us)},
        {"unix_us", json_integer(profile->start_us)},
        {"interval_us", json_integer(profile->interval_us)},
        {"cpus", json_from_count(cpus > 0 && cpus < 1e6 ? cpus : NAN)},
        {0},
    });
}

static void pass_notes(struct import *import, struct profile *profile)
{
    struct sink *sink = &profile->archive.encoder.sink;
    json_t *note;
    size_t i;

    json_array_foreach (profile->notes, i, note) {
        sink->fact(sink, FRAME_NOTE, note);
        if (note_is_warning(note) && !json_object_get(import->warned, json_text_at(note, "id")))
            hdf5_say(json_text_at(note, "text"));
        json_object_set_new(import->warned, json_text_at(note, "id"), json_true());
    }
}

/* A merged file may not say which job it is of. */
static bool was_seen(struct import *import, const struct profile *profile, const char *node)
{
    char key[512], of_job[600];

    text_format(key, sizeof(key), "%.200s %.200s %lld", profile->step, node,
                (long long)profile->start_us);
    if (json_object_get(import->seen, text_format(of_job, sizeof(of_job), "%s job ", key)) ||
        json_object_get(import->seen, *import->job
                                          ? text_append(of_job, sizeof(of_job), "%s", import->job)
                                          : key))
        return true;
    json_object_set_new_nocheck(import->seen, key, json_true());
    json_object_set_new_nocheck(import->seen, of_job, json_true());
    return false;
}

/* Ids repeat between clusters, and on one whose state was reset. */
static int check_one_job(struct import *import, const struct profile *profile, const char *node,
                         struct err *err)
{
    char key[512];

    text_format(key, sizeof(key), "step %.200s of job %s on %.200s", profile->step, import->job,
                node);
    if (*import->job && json_object_get(import->seen, key))
        return err_set(err, 0,
                       "another file has %s at another time; give one job's files at a time", key);
    json_object_set_new_nocheck(import->seen, key, json_true());
    return 0;
}

static int import_node(struct import *import, hid_t group, const char *step, const char *node,
                       struct err *err)
{
    AUTO_JSON json_t *notes = json_array();
    struct profile profile = {.step = step, .notes = notes};
    char name[512];
    int rows = profile_survey(&profile, group, err);

    if (rows <= 0)
        return rows < 0 ? err_wrap(err, "step %s on %s", step, node) : 0;
    import->found++;
    if (json_object_size(import->seen) == 0)
        import->shift_us = datetime_clock_us(profile.start_us) - profile.start_us;
    profile.shift_us = MAX(import->shift_us, -profile.start_us);
    if (was_seen(import, &profile, node))
        return 0;
    if (check_one_job(import, &profile, node, err) != 0 ||
        archive_open(&profile.archive, import->folder,
                     text_format(name, sizeof(name), "%s.%s%s%s", node, import->job,
                                 *import->job ? "." : "", step),
                     err) != 0)
        return -1;
    sink_give(&profile.archive.encoder.sink, FRAME_RUN,
              describe_run(import, &profile, node, group));

    int result = profile_convert(&profile, group, err);
    if (result == 0) {
        pass_notes(import, &profile);
        result = archive_finish(&profile.archive, profile.end_us + profile.shift_us, err);
    }
    archive_free(&profile.archive);
    return result == 0 ? 0 : err_wrap(err, "step %s on %s", step, node);
}

static int import_nodes(struct import *import, hid_t parent, const char *step, struct err *err)
{
    AUTO_NAMES struct fs_names nodes = {0};

    if (h5_list(parent, &nodes) != 0)
        return err_set(err, 0, "the nodes of step %s are missing or damaged", step);
    for (size_t i = 0; i < nodes.count; i++) {
        AUTO_ID hid_t group = h5_open(parent, nodes.names[i], H5I_GROUP);

        if (group >= 0 && import_node(import, group, step, nodes.names[i], err) != 0)
            return -1;
    }
    return 0;
}

static int import_steps(struct import *import, hid_t parent, struct err *err)
{
    AUTO_NAMES struct fs_names steps = {0};

    if (h5_list(parent, &steps) != 0)
        return err_set(err, 0, "its list of steps is damaged");
    for (size_t i = 0; i < steps.count; i++) {
        AUTO_ID hid_t step = h5_open(parent, steps.names[i], H5I_GROUP);
        AUTO_ID hid_t nodes = h5_open(step, "Nodes", H5I_GROUP);

        if (import_nodes(import, nodes, steps.names[i], err) != 0)
            return -1;
    }
    return 0;
}

/* Only a file's name says which job it is of, and a node file's which step. */
static int import_file(struct import *import, struct err *err)
{
    AUTO_ID hid_t file = H5Fopen(import->path, H5F_ACC_RDONLY, H5P_DEFAULT);
    AUTO_ID hid_t steps = h5_open(file, "Steps", H5I_GROUP);
    const char *name = basename(import->path);
    char step[32] = "0";

    if (file < 0)
        return err_set(err, 0,
                       "it is damaged or cut short; Slurm's files are until their step has ended");
    import->found = 0;
    if (!*h5_text(file, "Job ID", import->job, sizeof(import->job)) &&
        sscanf(name, "job_%31[0-9]", import->job) != 1 &&
        sscanf(name, "%31[0-9]_%31[^_]_", import->job, step) != 2)
        *import->job = '\0';
    if ((steps >= 0 ? import_steps(import, steps, err) : import_nodes(import, file, step, err)) !=
        0)
        return -1;
    return import->found > 0
               ? 0
               : err_set(err, 0, "it is HDF5, but holds no samples of a Slurm profile");
}

int hdf5_import(const struct fs_names *paths, const char *folder, struct err *err)
{
    AUTO_JSON json_t *seen = json_object(), *warned = json_object();
    struct import import = {.folder = folder, .seen = seen, .warned = warned};

    for (size_t i = 0; i < paths->count; i++) {
        import.path = paths->names[i];
        if (import_file(&import, err) != 0)
            return err_wrap(err, "cannot import %s", import.path);
    }
    return 0;
}
