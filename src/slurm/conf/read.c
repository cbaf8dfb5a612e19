/* This file reads Slurm's files into logical lines, through every Include. */
#include "slurm/conf/parts.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "slurm/conf/keyvalue.h"

/* These limits are for all files together. */
#define MAX_BYTES (128 * MIB)

enum { MAX_ROWS = 4 * CONF_MAX_NODES, MAX_FILES = 20000, MAX_DEPTH = 64 };

const char *const conf_file_names[CONF_KIND_COUNT] = {
    [SLURM_CONF] = "slurm.conf",
    [GRES_CONF] = "gres.conf",
    [CGROUP_CONF] = "cgroup.conf",
    [ACCT_GATHER_CONF] = "acct_gather.conf",
};

struct conf_reader {
    struct conf *conf;
    const struct conf_source *source;
    const char *path; /* of slurm.conf */
    size_t bytes, rows, files;
    struct stat open_files[MAX_DEPTH];
    size_t depth;
};

const char *conf_beside(struct arena *arena, const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');

    if (!slash || *name == '/')
        return arena_format(arena, "%s", name);
    return arena_format(arena, "%.*s/%s", (int)(slash - path), path, name);
}

const char *conf_installed_path(const char *preferred)
{
    static const char *const usual[] = {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                                        "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"};

    if (preferred && *preferred)
        return preferred;

    const char *variable = getenv("SLURM_CONF");
    if (variable && *variable)
        return variable;
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (access(usual[i], F_OK) == 0)
            return usual[i];
    return NULL;
}

struct texts conf_plugin_folders(const struct conf *conf)
{
    static const char usual[] = "/usr/lib64/slurm:/usr/lib/x86_64-linux-gnu/slurm-wlm:"
                                "/usr/lib/aarch64-linux-gnu/slurm-wlm:"
                                "/usr/lib/x86_64-linux-gnu/slurm:/usr/local/lib/slurm";
    char *list = arena_format(conf->arena, "%s", conf_text(conf_setting(conf, "PluginDir"), usual));
    struct texts folders = {0};
    const char *folder;

    while ((folder = strsep(&list, ":")) != NULL)
        if (*folder)
            list_add(conf->arena, folders, folder);
    return folders;
}

/* Read the text of `file`, and leave its identity on top of reader->open_files.  Return 0, or -1 if
 * it cannot be read, is not text, includes itself or exceeds a limit. */
static int load(struct conf_reader *reader, struct conf_file *file, struct err *err)
{
    struct stat *status = &reader->open_files[reader->depth];
    AUTO_BUF struct buf data = {0};
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY;

    /* Only the file that the user named may be a pipe; one that it includes would hang us. */
    bool named = reader->files == 0;
    if (!named)
        flags |= O_NONBLOCK;
    reader->files++;

    AUTO_CLOSE int fd = open(file->path, flags);
    if (fd < 0 || fstat(fd, status) != 0)
        return err_set(err, errno, "cannot open %s", file->path);
    if (!named && !S_ISREG(status->st_mode))
        return err_set(err, 0, "%s is not a plain file", file->path);
    for (size_t i = 0; i < reader->depth; i++)
        if (reader->open_files[i].st_ino == status->st_ino &&
            reader->open_files[i].st_dev == status->st_dev)
            return err_set(err, 0,
                           "%s includes itself, a cycle that Slurm follows until it crashes",
                           file->path);
    if (reader->depth + 1 == MAX_DEPTH || reader->files > MAX_FILES)
        return err_set(err, 0, "there are more than %d files, or %d inside each other", MAX_FILES,
                       MAX_DEPTH);
    if ((uint64_t)status->st_size > MAX_BYTES - reader->bytes)
        return err_set(err, 0, "%s takes Slurm's files past %d MiB, the most that can be checked",
                       file->path, (int)(MAX_BYTES / MIB));
    if (fs_read_all(fd, MAX_BYTES - reader->bytes, &data, err) != 0)
        return err_wrap(err, "%s", file->path);
    if (strlen(buf_text(&data)) != data.size)
        return err_set(err, 0, "%s is UTF-16 or not text at all; save it as UTF-8", file->path);
    reader->bytes += data.size;
    for (const char *row = buf_text(&data); row; row = text_next_line(row))
        reader->rows++;
    if (reader->rows > MAX_ROWS)
        return err_set(err, 0, "%s takes Slurm's files past %d lines, the most that can be checked",
                       file->path, MAX_ROWS);
    file->mode = status->st_mode;
    file->inode = status->st_ino;
    file->text = arena_take(reader->conf->arena, &data);
    return 0;
}

/* Return the path of a file that can stand in for the missing `name`, or NULL.  A configuration
 * that was copied elsewhere still names its parts by their old places. */
static const char *find_spare(const struct conf_reader *reader, const char *name)
{
    const char *folder = reader->source->spare_folder;
    const char *path = NULL;

    if (*name == '/')
        path = conf_beside(reader->conf->arena, reader->path, strrchr(name, '/') + 1);
    else if (folder)
        path = arena_format(reader->conf->arena, "%s%s", folder, name);
    if (path && access(path, F_OK) == 0)
        return path;
    return NULL;
}

/* Return the file `name` beside slurm.conf, or with NULL slurm.conf itself.  If it cannot be read,
 * it has no text, and its `problem` says why. */
static struct conf_file *open_file(struct conf_reader *reader, enum conf_kind kind,
                                   const char *name)
{
    struct conf_file *file = ARENA_NEW(reader->conf->arena, struct conf_file);

    file->kind = kind;
    file->path = reader->path;
    if (name)
        file->path = conf_beside(reader->conf->arena, reader->path, name);
    if (reader->source->texts[SLURM_CONF]) {
        /* Texts that the caller gave can include nothing. */
        if (reader->depth == 0)
            file->text = reader->source->texts[kind];
        err_format(&file->problem, ENOENT, "cannot open %s", file->path);
        return file;
    }
    if (load(reader, file, &file->problem) == 0 || file->problem.code != ENOENT || !name)
        return file;

    const char *spare = find_spare(reader, name);
    if (spare) {
        file->path = spare;
        file->is_spare = true;
        load(reader, file, &file->problem);
    }
    return file;
}

/* Return the name of an included file with each %c replaced by the cluster's name in lower case, if
 * that is known yet.  This holds only in slurm.conf. */
static const char *expand_name(struct conf *conf, enum conf_kind kind, const char *name)
{
    const struct conf_pair *cluster = conf_setting(conf, "ClusterName");
    struct buf path = {0};

    if (kind != SLURM_CONF || !cluster)
        return name;
    for (const char *at = name; *at; at++) {
        if (!text_after(at, "%c")) {
            buf_append(&path, at, 1);
            continue;
        }
        for (const char *letter = cluster->value; *letter && path.size < PATH_MAX; letter++)
            buf_repeat(&path, (char)tolower((unsigned char)*letter), 1);
        at++;
    }
    return arena_take(conf->arena, &path);
}

static void read_lines(struct conf_reader *reader, struct conf_file *file);

/* If the line is an Include, read the file that it names and return true.  Slurm takes the word
 * only in the first column, and the name only bare.  We follow it anyway. */
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep
static bool follow_include(struct conf_reader *reader, struct conf_line *line)
{
    static const char word[] = "include";
    struct conf *conf = reader->conf;
    const char *at = keyvalue_skip_blanks(line->text);

    if (strncasecmp(at, word, strlen(word)) != 0)
        return false;
    at += strlen(word);
    if (*at && !strchr(KEYVALUE_BLANKS "=", *at))
        return false;
    at += strspn(at, KEYVALUE_BLANKS "=\"'");

    size_t length = strcspn(at, KEYVALUE_BLANKS "\"'");
    line->include = arena_copy(conf->arena, at, length);
    at += length;
    at += strspn(at, KEYVALUE_BLANKS "\"'");
    if (*at)
        line->junk = at;

    const char *name = expand_name(conf, line->file->kind, line->include);
    struct conf_file *file = open_file(reader, line->file->kind, name);
    line->included = file;
    if (!file->text)
        conf->incomplete = true;
    read_lines(reader, file);
    return true;
}

/* Return the length of the buffer's text without the blanks at its end. */
static size_t trimmed_length(const struct buf *text)
{
    size_t length = text->size;

    while (length > 0 && strchr(KEYVALUE_BLANKS, text->data[length - 1]))
        length--;
    return length;
}

/* Add the file's logical lines to it and to the configuration, less those that are blank. */
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep
static void read_lines(struct conf_reader *reader, struct conf_file *file)
{
    struct conf *conf = reader->conf;
    AUTO_BUF struct buf joined = {0};
    AUTO_BUF struct buf row_ends = {0};
    const char *at = file->text;
    unsigned next_row = 1;

    if (at && text_after(at, BYTE_ORDER_MARK)) {
        file->has_bom = true;
        at += BYTE_ORDER_MARK_SIZE;
    }
    reader->depth++;
    while (at) {
        const char *source = at;
        unsigned row = next_row;

        buf_consume(&joined, SIZE_MAX);
        buf_consume(&row_ends, SIZE_MAX);
        next_row += keyvalue_take_line(&at, &joined, &row_ends);
        if (joined.failed || row_ends.failed)
            conf->incomplete = true;

        size_t length = trimmed_length(&joined);
        if (row_ends.failed || length == 0)
            continue;

        struct conf_line *line = ARENA_NEW(conf->arena, struct conf_line);
        *line = (struct conf_line){
            .file = file,
            .source = source,
            .text = arena_copy(conf->arena, joined.data, length),
            .row = row,
            .row_count = next_row - row,
            .order = conf->lines.count,
        };
        list_add(conf->arena, file->lines, line);
        list_add(conf->arena, conf->lines, line);
        if (!follow_include(reader, line))
            conf_split_line(conf, line, (const size_t *)(void *)row_ends.data);
    }
    reader->depth--;
}

/* Return the path of slurm.conf, for which the source may name just its folder. */
static const char *slurm_conf_path(struct arena *arena, const struct conf_source *source)
{
    struct stat status;

    if (source->texts[SLURM_CONF] || stat(source->path, &status) != 0 || !S_ISDIR(status.st_mode))
        return source->path;
    if (text_ends_with(source->path, "/"))
        return arena_format(arena, "%sslurm.conf", source->path);
    return arena_format(arena, "%s/slurm.conf", source->path);
}

struct conf *conf_read(struct arena *arena, const struct conf_source *source, struct err *err)
{
    struct conf *conf = ARENA_NEW(arena, struct conf);
    struct conf_reader reader = {
        .conf = conf,
        .source = source,
        .path = slurm_conf_path(arena, source),
    };

    conf->arena = arena;
    conf->release = source->release;
    conf_keys_load(arena, &conf->keys);

    struct conf_file *file = open_file(&reader, SLURM_CONF, NULL);
    if (!file->text) {
        if (err)
            *err = file->problem;
        return NULL;
    }
    conf->files[SLURM_CONF] = file;
    read_lines(&reader, file);
    for (enum conf_kind kind = SLURM_CONF + 1; kind < CONF_KIND_COUNT; kind++) {
        file = open_file(&reader, kind, conf_file_names[kind]);
        conf->files[kind] = file;
        if (!file->text && file->problem.code != ENOENT)
            conf->incomplete = true;
        read_lines(&reader, file);
    }
    conf_build(conf);
    return conf;
}
