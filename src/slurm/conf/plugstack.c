#include "slurm/conf/plugstack.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

enum { MAX_INCLUDE_DEPTH = 8 };

/* Write the path of the plugin `word` into `plugin`: in the first of the plugin folders that has
 * it, or else as it stands. */
static void locate(const struct conf *conf, const char *word, char plugin[PATH_MAX])
{
    if (*word != '/') {
        struct texts folders = conf_plugin_folders(conf);

        list_each (folder, folders) {
            text_format(plugin, PATH_MAX, "%s/%s", folder, word);
            if (access(plugin, F_OK) == 0)
                return;
        }
    }
    text_copy(plugin, PATH_MAX, word);
}

static bool search(const struct conf *conf, const char *file, const char *name,
                   struct plugstack_entry *entry, int depth);

/* Do as search() does for each file that matches the pattern of an include line. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_INCLUDE_DEPTH
static bool search_included(const struct conf *conf, const char *pattern, const char *name,
                            struct plugstack_entry *entry, int depth)
{
    glob_t files = {0};
    bool found = false;

    glob(pattern, 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        found = search(conf, files.gl_pathv[i], name, entry, depth);
        if (found)
            break;
    }
    globfree(&files);
    return found;
}

/* Look for the plugin `name` in `file` and in those that it includes.  If it is there, fill in
 * `entry` and return true. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_INCLUDE_DEPTH
static bool search(const struct conf *conf, const char *file, const char *name,
                   struct plugstack_entry *entry, int depth)
{
    AUTO_BUF struct buf text = {0};
    unsigned number = 0;

    if (depth >= MAX_INCLUDE_DEPTH || !fs_try_load(file, &text))
        return false;
    for (const char *line = buf_text(&text); line; line = text_next_line(line)) {
        char copy[PATH_MAX + 16];
        char *rest;

        number++;
        text_copy(copy, MIN(sizeof(copy), strcspn(line, "#\n") + 1), line);

        const char *verb = strtok_r(copy, " \t\r", &rest);
        if (!verb)
            continue;

        const char *word = strtok_r(NULL, " \t\r", &rest);
        if (!word)
            continue;
        if (strcmp(verb, "include") == 0) {
            const char *pattern = conf_beside(conf->arena, file, word);

            if (search_included(conf, pattern, name, entry, depth + 1))
                return true;
        } else if (strcmp(basename(word), name) == 0) {
            text_copy(entry->file, sizeof(entry->file), file);
            entry->line = number;
            entry->required = strcmp(verb, "optional") != 0;
            locate(conf, word, entry->plugin);
            return true;
        }
    }
    return false;
}

bool plugstack_find(const struct conf *conf, const char *conf_path, const char *name,
                    struct plugstack_entry *entry)
{
    const char *setting = conf_text(conf_setting(conf, "PlugStackConfig"), "plugstack.conf");
    const char *file = conf_beside(conf->arena, conf_path, setting);

    *entry = (struct plugstack_entry){0};
    text_copy(entry->file, sizeof(entry->file), file);
    return search(conf, file, name, entry, 0);
}
