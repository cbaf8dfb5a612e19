/* This file finds each step on each node in Slurm's profiles.  series.c reads their tables. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/datetime.h"
#include "base/text.h"
#include "record/role.h"
#include "tools/hdf5/parts.h"
#include "tools/hdf5/series.h"

struct profile_import {
    const char *folder;
    json_t *seen;     /* each step on each node, which a node file and a merged one may both have */
    json_t *warned;   /* ids */
    int64_t shift_us; /* from Unix time to the local clock, on which logs of nvidia-smi are */
    const char *path;
    char job[32];
    size_t found; /* in this file */
};

/* Return how many CPUs a node's group says that the step had, or NaN if that cannot be true. */
static double count_cpus(hid_t group)
{
    double cpus = h5_number(group, "CPUs per Task") * h5_number(group, "Number of Tasks");

    if (cpus > 0 && cpus < 1e6)
        return cpus;
    return NAN;
}

static json_t *describe_run(const struct profile_import *import, const struct profile *profile,
                            const char *node, hid_t group)
{
    const char *job = NULL;
    char name[256];

    if (*import->job)
        job = import->job;
    text_copy(name, sizeof(name), basename(import->path));
    return json_object_of((struct json_member[]){
        {"writer", json_string("gpuward " GPUWARD_VERSION)},
        {"imported", json_string("slurm-hdf5")},
        {"file", json_from_text(name)},
        {"role", json_string(role_name(ROLE_STEP))},
        {"node", json_from_text(node)},
        {"job_id", json_from_text(job)},
        {"step", json_from_text(profile->step)},
        {"time_us", json_integer(profile->start_us + profile->shift_us)},
        {"unix_us", json_integer(profile->start_us)},
        {"interval_us", json_integer(profile->interval_us)},
        {"cpus", json_from_count(count_cpus(group))},
        {0},
    });
}

/* Store the profile's notes in its file, and print those warnings that have not been printed
 * yet. */
static void pass_notes(struct profile_import *import, struct profile *profile)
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

/* Return true if this step on this node, with this start, has been imported already; otherwise
 * remember it.  A merged file may not say which job it is of, and then matches any job. */
static bool was_seen(struct profile_import *import, const struct profile *profile, const char *node)
{
    char of_any_job[512], of_unnamed_job[600], of_this_job[600];

    text_format(of_any_job, sizeof(of_any_job), "%.200s %.200s %lld", profile->step, node,
                (long long)profile->start_us);
    text_format(of_unnamed_job, sizeof(of_unnamed_job), "%s job ", of_any_job);
    text_format(of_this_job, sizeof(of_this_job), "%s job %s", of_any_job, import->job);
    if (json_object_get(import->seen, of_unnamed_job) || json_object_get(import->seen, of_this_job))
        return true;
    if (!*import->job && json_object_get(import->seen, of_any_job))
        return true;
    json_object_set_new_nocheck(import->seen, of_any_job, json_true());
    json_object_set_new_nocheck(import->seen, of_this_job, json_true());
    return false;
}

/* Return -1 if this job's step on this node has been seen with another start, and otherwise 0.
 * That is another job: ids repeat between clusters, and on one whose state was reset. */
static int check_one_job(struct profile_import *import, const struct profile *profile,
                         const char *node, struct err *err)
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

/* Make the file for one step on one node.  Return 0 or -1. */
static int open_archive(const struct profile_import *import, struct profile *profile,
                        const char *node, struct err *err)
{
    char name[512];

    if (*import->job)
        text_format(name, sizeof(name), "%s.%s.%s", node, import->job, profile->step);
    else
        text_format(name, sizeof(name), "%s.%s", node, profile->step);
    return archive_open(&profile->archive, import->folder, name, err);
}

/* Import one step on one node, unless it has no samples or has been imported already.  Return 0 or
 * -1. */
static int import_node(struct profile_import *import, hid_t group, const char *step,
                       const char *node, struct err *err)
{
    AUTO_JSON json_t *notes = json_array();
    struct profile profile = {.step = step, .notes = notes};

    if (profile_find_times(&profile, group, err) != 0)
        return err_wrap(err, "step %s on %s", step, node);
    if (profile.start_us == NEVER_US)
        return 0;
    import->found++;
    if (json_object_size(import->seen) == 0)
        import->shift_us = datetime_clock_us(profile.start_us) - profile.start_us;
    profile.shift_us = MAX(import->shift_us, -profile.start_us);
    if (was_seen(import, &profile, node))
        return 0;
    if (check_one_job(import, &profile, node, err) != 0 ||
        open_archive(import, &profile, node, err) != 0)
        return -1;
    sink_give(&profile.archive.encoder.sink, FRAME_RUN,
              describe_run(import, &profile, node, group));

    int result = profile_convert(&profile, group, err);
    if (result == 0) {
        pass_notes(import, &profile);
        result = archive_finish(&profile.archive, profile.end_us + profile.shift_us, err);
    }
    archive_free(&profile.archive);
    if (result != 0)
        return err_wrap(err, "step %s on %s", step, node);
    return 0;
}

static int import_nodes(struct profile_import *import, hid_t parent, const char *step,
                        struct err *err)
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

static int import_steps(struct profile_import *import, hid_t parent, struct err *err)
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

/* Set the import's job, or make it "" if that is unknown, and for a node's file set `step`.  In
 * Slurm's own files only the name says these. */
static void identify_file(struct profile_import *import, hid_t file, char step[32])
{
    const char *name = basename(import->path);

    h5_text(file, "Job ID", import->job, sizeof(import->job));
    if (*import->job)
        return;
    if (sscanf(name, "job_%31[0-9]", import->job) == 1)
        return;
    if (sscanf(name, "%31[0-9]_%31[^_]_", import->job, step) != 2)
        *import->job = '\0';
}

/* Import the file at the import's path, which is a merged one or a node's.  Return 0 or -1. */
static int import_file(struct profile_import *import, struct err *err)
{
    AUTO_ID hid_t file = H5Fopen(import->path, H5F_ACC_RDONLY, H5P_DEFAULT);
    AUTO_ID hid_t steps = h5_open(file, "Steps", H5I_GROUP);
    char step[32] = "0";
    int result;

    if (file < 0)
        return err_set(err, 0,
                       "it is damaged or cut short; Slurm's files are until their step has ended");
    import->found = 0;
    identify_file(import, file, step);
    if (steps >= 0)
        result = import_steps(import, steps, err);
    else
        result = import_nodes(import, file, step, err);
    if (result != 0)
        return -1;
    if (import->found == 0)
        return err_set(err, 0, "it is HDF5, but holds no samples of a Slurm profile");
    return 0;
}

int hdf5_import(const struct fs_names *paths, const char *folder, struct err *err)
{
    AUTO_JSON json_t *seen = json_object();
    AUTO_JSON json_t *warned = json_object();
    struct profile_import import = {.folder = folder, .seen = seen, .warned = warned};

    for (size_t i = 0; i < paths->count; i++) {
        import.path = paths->names[i];
        if (import_file(&import, err) != 0)
            return err_wrap(err, "cannot import %s", import.path);
    }
    return 0;
}
