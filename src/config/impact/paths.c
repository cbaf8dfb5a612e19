/* This file looks on this machine for the programs and the log files that the new files name, and
 * for changes of the files that are not parsed. */
#include "config/impact/parts.h"

#include <errno.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "config/impact/keys.h"

/* Return true if the path is a file that somebody may run. */
static bool is_program(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return false;
    return S_ISREG(status.st_mode) && (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

/* Return true if the pattern, as a Prolog may be, stands for programs and nothing else. */
static bool are_programs(const char *pattern)
{
    glob_t found = {0};
    bool all = glob(pattern, GLOB_ERR, NULL, &found) == 0;

    for (size_t i = 0; all && i < found.gl_pathc; i++)
        all = is_program(found.gl_pathv[i]);
    globfree(&found);
    return all;
}

/* Note in `path` who could write `file`, or make it. */
static void find_writers(struct arena *arena, const char *file, struct impact_path *path)
{
    struct stat status;

    if (stat(file, &status) == 0)
        path->can_be_written = !S_ISDIR(status.st_mode);
    else if (errno == ENOENT && stat(conf_beside(arena, file, "."), &status) == 0)
        path->can_be_written = true;
    if (path->can_be_written)
        path->is_only_for_root = status.st_uid == 0 && !(status.st_mode & S_IWOTH) &&
                                 (status.st_gid == 0 || !(status.st_mode & S_IWGRP));
}

/* Note each of Slurm's other files that is beside the new slurm.conf, and differs from the old one.
 */
static void compare_unread_files(struct impact *impact)
{
    static const char *const names[] = {
        "burst_buffer.conf",  "burst_buffer.lua", "cli_filter.lua", "helpers.conf",
        "job_container.conf", "job_submit.lua",   "mpi.conf",       "namespace.yaml",
        "oci.conf",           "plugstack.conf",   "resources.yaml", "topology.conf",
        "topology.yaml",
    };
    const char *old_path = impact->files->files[SLURM_CONF]->path;
    const char *new_path = impact->new->files[SLURM_CONF]->path;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_BUF struct buf old = {0};
        AUTO_BUF struct buf new = {0};

        if (!fs_try_load(conf_beside(impact->arena, new_path, names[i]), &new))
            continue;
        fs_try_load(conf_beside(impact->arena, old_path, names[i]), &old);
        if (strcmp(buf_text(&old), buf_text(&new)) != 0)
            list_add(impact->arena, impact->unread_changes, names[i]);
    }
}

void impact_look_at_paths(struct impact *impact)
{
    if (impact->files)
        compare_unread_files(impact);
    list_each (line, impact->new->lines) {
        if (line->is_record || line->pairs.count == 0)
            continue;

        const struct conf_pair *pair = line->pairs.items[0];
        if (!pair->key || pair->value[0] != '/')
            continue;

        const struct impact_rule *rule = impact_rule_for(pair->key->section, pair->key->name);
        if (!rule)
            continue;

        struct impact_path *path = ARENA_NEW(impact->arena, struct impact_path);
        if (rule->is_safe == safe_if_programs_exist)
            path->is_program = are_programs(pair->value);
        else if (rule->is_safe == safe_if_writable || rule->is_safe == safe_if_job_log_opens)
            find_writers(impact->arena, pair->value, path);
        else
            continue;
        namemap_claim(impact->arena, &impact->paths, pair->value, path);
    }
}
