/* From files to logical lines, through every Include. */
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

#define BOM "\xef\xbb\xbf"
#define MAX_BYTES (128 * MIB) /* of all files together */

enum { MAX_FILES = 20000, MAX_DEPTH = 64 };

const char *const conf_file_names[CONF_KIND_COUNT] = {"slurm.conf", "gres.conf", "cgroup.conf",
                                                      "acct_gather.conf"};

struct reader {
    struct conf *conf;
    const struct conf_source *source;
    const char *path; /* of slurm.conf */
    size_t bytes, files;
    struct stat open_files[MAX_DEPTH];
    size_t depth;
};

const char *conf_beside(struct arena *arena, const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');

    return arena_format(arena, "%.*s%s", slash && *name != '/' ? (int)(slash - path + 1) : 0, path,
                        name);
}

const char *conf_installed_path(const char *preferred)
{
    static const char *const usual[] = {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                                        "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"};
    const char *chosen = preferred && *preferred ? preferred : getenv("SLURM_CONF");

    if (chosen && *chosen)
        return chosen;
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

    for (const char *folder; (folder = strsep(&list, ":"));)
        if (*folder)
            list_add(conf->arena, folders, folder);
    return folders;
}

/* Leaves the file's identity on top of reader->open_files. */
static int load(struct reader *reader, struct conf_file *file, struct err *err)
{
    /* Only the file that the user named may be a pipe; one that it includes would hang us. */
    bool named = reader->files++ == 0;
    AUTO_CLOSE int fd =
        open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (named ? 0 : O_NONBLOCK));
    struct stat *status = &reader->open_files[reader->depth];
    AUTO_BUF struct buf data = {0};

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
    if (fs_read_all(fd, MAX_BYTES - reader->bytes, &data, err) != 0)
        return err_wrap(err, "%s", file->path);
    if (strlen(buf_text(&data)) != data.size)
        return err_set(err, 0, "%s is UTF-16 or not text at all; save it as UTF-8", file->path);
    reader->bytes += data.size;
    file->mode = status->st_mode;
    file->inode = status->st_ino;
    file->text = arena_take(reader->conf->arena, &data);
    return 0;
}

/* A configuration that was copied elsewhere still names its parts by their old places. */
static const char *find_spare(const struct reader *reader, const char *name)
{
    const char *folder = reader->source->spare_folder, *path = NULL;

    if (*name == '/')
        path = conf_beside(reader->conf->arena, reader->path, strrchr(name, '/') + 1);
    else if (folder)
        path = arena_format(reader->conf->arena, "%s%s", folder, name);
    return path && access(path, F_OK) == 0 ? path : NULL;
}

static struct conf_file *open_file(struct reader *reader, enum conf_kind kind, const char *name)
{
    struct conf_file *file = ARENA_NEW(reader->conf->arena, struct conf_file);

    file->kind = kind;
    file->path = name ? conf_beside(reader->conf->arena, reader->path, name) : reader->path;
    if (reader->source->texts[SLURM_CONF]) {
        file->text = reader->depth == 0 ? reader->source->texts[kind] : NULL;
        err_format(&file->problem, ENOENT, "cannot open %s", file->path);
        return file;
    }

    const char *spare;
    if (load(reader, file, &file->problem) != 0 && file->problem.code == ENOENT && name &&
        (spare = find_spare(reader, name))) {
        file->path = spare;
        file->is_spare = true;
        load(reader, file, &file->problem);
    }
    return file;
}

/* With each %c replaced by the cluster's name, if that is known yet. */
static const char *expand_name(struct conf *conf, enum conf_kind kind, const char *name)
{
    const struct conf_pair *cluster = kind == SLURM_CONF ? conf_setting(conf, "ClusterName") : NULL;
    struct buf path = {0};

    for (const char *at = name; *at; at++) {
        if (!cluster || !text_after(at, "%c")) {
            buf_append(&path, at, 1);
            continue;
        }
        for (const char *letter = cluster->value; *letter && path.size < PATH_MAX; letter++)
            buf_repeat(&path, (char)tolower((unsigned char)*letter), 1);
        at++;
    }
    return arena_take(conf->arena, &path);
}

static void read_lines(struct reader *reader, struct conf_file *file);

/* Slurm takes the word only in the first column, and the name only bare.  We follow it anyway. */
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep
static bool follow_include(struct reader *reader, struct conf_line *line)
{
    struct conf *conf = reader->conf;
    const char *at = line->text + strspn(line->text, KEYVALUE_BLANKS);

    if (strncasecmp(at, "include", 7) != 0 || !strchr(KEYVALUE_BLANKS "=", at[7]))
        return false;
    at += 7 + strspn(at + 7, KEYVALUE_BLANKS "=\"'");
    size_t length = strcspn(at, KEYVALUE_BLANKS "\"'");
    line->include = arena_copy(conf->arena, at, length);
    at += length + strspn(at + length, KEYVALUE_BLANKS "\"'");
    line->junk = *at ? at : NULL;

    struct conf_file *file =
        open_file(reader, line->file->kind, expand_name(conf, line->file->kind, line->include));
    line->included = file;
    conf->incomplete |= !file->text;
    read_lines(reader, file);
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void read_lines(struct reader *reader, struct conf_file *file)
{
    struct conf *conf = reader->conf;
    AUTO_BUF struct buf joined = {0}, joins = {0};
    unsigned row = 1;

    file->has_bom = file->text && text_after(file->text, BOM);
    reader->depth++;
    for (const char *at = file->has_bom ? file->text + strlen(BOM) : file->text; at;) {
        struct conf_line read = {
            .file = file, .source = at, .row = row, .order = conf->lines.count};

        buf_consume(&joined, SIZE_MAX);
        buf_consume(&joins, SIZE_MAX);
        for (bool continues = true; continues && at; at = text_next_line(at), row++) {
            continues = keyvalue_join(at, &joined);
            buf_append(&joins, &joined.size, sizeof(joined.size));
        }
        conf->incomplete |= joined.failed || joins.failed;
        if (joins.failed || strspn(buf_text(&joined), KEYVALUE_BLANKS) == joined.size)
            continue;
        while (strchr(KEYVALUE_BLANKS, joined.data[joined.size - 1]))
            joined.data[--joined.size] = '\0';

        struct conf_line *line = ARENA_NEW(conf->arena, struct conf_line);
        *line = read;
        line->row_count = row - line->row;
        line->text = arena_copy(conf->arena, joined.data, joined.size);
        list_add(conf->arena, file->lines, line);
        list_add(conf->arena, conf->lines, line);
        if (!follow_include(reader, line))
            conf_split_line(conf, line, (const size_t *)(void *)joins.data);
    }
    reader->depth--;
}

struct conf *conf_read(struct arena *arena, const struct conf_source *source, struct err *err)
{
    struct conf *conf = ARENA_NEW(arena, struct conf);
    struct reader reader = {.conf = conf, .source = source, .path = source->path};
    struct stat status;

    if (!source->texts[SLURM_CONF] && stat(source->path, &status) == 0 && S_ISDIR(status.st_mode))
        reader.path = arena_format(arena, "%s%sslurm.conf", source->path,
                                   text_ends_with(source->path, "/") ? "" : "/");
    conf->arena = arena;
    conf->release = source->release;
    conf_keys_load(arena, &conf->keys);
    for (enum conf_kind kind = 0; kind < CONF_KIND_COUNT; kind++) {
        struct conf_file *file =
            open_file(&reader, kind, kind == SLURM_CONF ? NULL : conf_file_names[kind]);

        if (kind == SLURM_CONF && !file->text) {
            if (err)
                *err = file->problem;
            return NULL;
        }
        conf->files[kind] = file;
        conf->incomplete |= !file->text && file->problem.code != ENOENT;
        read_lines(&reader, file);
    }
    conf_build(conf);
    return conf;
}
