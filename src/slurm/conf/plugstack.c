#include "slurm/conf/plugstack.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

enum { MAX_INCLUDE_DEPTH = 8 };

static void locate(const struct conf *conf, const char *word, char plugin[PATH_MAX])
{
    struct texts folders = conf_plugin_folders(conf);

    list_each (folder, folders)
        if (*word != '/' && access(text_format(plugin, PATH_MAX, "%s/%s", folder, word), F_OK) == 0)
            return;
    text_copy(plugin, PATH_MAX, word);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_INCLUDE_DEPTH */
static bool search(const struct conf *conf, const char *file, const char *name,
                   struct plugstack_entry *entry, int depth)
{
    AUTO_BUF struct buf text = {0};
    bool found = false;
    unsigned number = 1;

    if (depth >= MAX_INCLUDE_DEPTH || !fs_try_load(file, &text))
        return false;
    for (const char *line = buf_text(&text); line && !found;
         line = text_next_line(line), number++) {
        char copy[PATH_MAX + 16], *rest;
        const char *verb = strtok_r(
            text_copy(copy, MIN(sizeof(copy), strcspn(line, "#\n") + 1), line), " \t\r", &rest);
        const char *word = verb ? strtok_r(NULL, " \t\r", &rest) : NULL;
        glob_t files = {0};

        if (word && strcmp(verb, "include") == 0) {
            glob(*word == '/' ? word : conf_beside(conf->arena, file, word), 0, NULL, &files);
            for (size_t i = 0; i < files.gl_pathc && !found; i++)
                found = search(conf, files.gl_pathv[i], name, entry, depth + 1);
            globfree(&files);
        } else if (word && strcmp(basename(word), name) == 0) {
            text_copy(entry->file, sizeof(entry->file), file);
            entry->line = number;
            entry->required = strcmp(verb, "optional") != 0;
            locate(conf, word, entry->plugin);
            found = true;
        }
    }
    return found;
}

bool plugstack_find(const struct conf *conf, const char *conf_path, const char *name,
                    struct plugstack_entry *entry)
{
    const char *file = conf_text(conf_setting(conf, "PlugStackConfig"), "plugstack.conf");

    *entry = (struct plugstack_entry){0};
    file = *file == '/' ? file : conf_beside(conf->arena, conf_path, file);
    text_copy(entry->file, sizeof(entry->file), file);
    return search(conf, file, name, entry, 0);
}
