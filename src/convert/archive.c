#include "convert/archive.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/memory.h"
#include "base/text.h"

enum { SLOT_SIZE = 2048, NAME_SIZE = 128 };

/* Write `bytes` into the file at `offset`, unless a write has failed before. */
static void write_at(struct archive *archive, uint64_t offset, const struct buf *bytes)
{
    if (bytes->failed)
        archive->code = ENOMEM;
    if (archive->code)
        return;

    int fd = open(archive->path, O_WRONLY | O_CLOEXEC);
    if (fd < 0) {
        archive->code = errno;
        return;
    }
    if (lseek(fd, (off_t)offset, SEEK_SET) < 0 || fs_write_all(fd, bytes->data, bytes->size) != 0)
        archive->code = errno;
    if (close(fd) != 0 && !archive->code)
        archive->code = errno;
}

/* Put in `stem` a form of `name` that is safe as the name of a file. */
static void make_stem(const char *name, char stem[NAME_SIZE])
{
    if (name[0] == '\0')
        name = "log";
    text_copy(stem, NAME_SIZE, name);
    for (char *at = stem; *at; at++) {
        bool is_inner_mark = at > stem && strchr("-_.", *at);

        if (!isalnum((unsigned char)*at) && !is_inner_mark)
            *at = '_';
    }
}

/* Make an empty file under a name that is not taken yet, and put its path in `path`. */
static int create_file(const char *folder, const char *stem, char path[PATH_MAX], struct err *err)
{
    text_format(path, PATH_MAX, "%s/%s.gwr", folder, stem);
    for (int copy = 2;; copy++) {
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

        if (fd >= 0) {
            close(fd);
            return 0;
        }
        if (errno != EEXIST)
            return err_set(err, errno, "cannot write the recording");
        text_format(path, PATH_MAX, "%s/%s.%d.gwr", folder, stem, copy);
    }
}

int archive_open(struct archive *archive, const char *folder, const char *name, struct err *err)
{
    uint8_t header[RECORD_HEADER_SIZE];
    char stem[NAME_SIZE], path[PATH_MAX];

    make_stem(name, stem);
    if (create_file(folder, stem, path, err) != 0)
        return -1;

    *archive = (struct archive){.path = memory_copy_text(path)};
    encoder_init(&archive->encoder);
    record_header_make(header);
    buf_append(&archive->encoder.out, header, sizeof(header));
    if (!archive->path)
        return err_set(err, ENOMEM, "cannot write the recording");
    return 0;
}

void archive_drain(struct archive *archive, size_t size)
{
    struct encoder *encoder = &archive->encoder;

    if (encoder->rows.size + encoder->out.size < size)
        return;
    if (encoder->rows.failed)
        archive->code = ENOMEM;
    encoder_flush(encoder);
    write_at(archive, archive->written, &encoder->out);
    archive->written += encoder->out.size;
    buf_free(&encoder->out);
}

struct archive_slot archive_reserve(struct archive *archive, enum frame_type type, json_t *body)
{
    struct encoder *encoder = &archive->encoder;
    char room[SLOT_SIZE];

    memset(room, ' ', sizeof(room));
    json_object_set_new(body, "room", json_stringn(room, sizeof(room)));
    encoder->sink.fact(&encoder->sink, type, body);

    size_t size = json_dumpb(body, NULL, 0, JSON_COMPACT);
    json_object_del(body, "room"); /* the encoder keeps declarations */
    json_decref(body);
    return (struct archive_slot){
        .type = type,
        .sequence = encoder->sequence - 1,
        .offset = archive->written + encoder->out.size - size - FRAME_HEADER_SIZE,
        .size = size,
    };
}

void archive_fill(struct archive *archive, const struct archive_slot *slot, json_t *body)
{
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    AUTO_BUF struct buf payload = {0};
    AUTO_BUF struct buf bytes = {0};

    json_decref(body);
    archive_drain(archive, 1);
    if (!text) {
        archive->code = ENOMEM;
        return;
    }
    if (strlen(text) > slot->size) {
        archive->code = EOVERFLOW;
        return;
    }
    buf_puts(&payload, text);
    buf_repeat(&payload, ' ', slot->size - payload.size);
    if (payload.failed) {
        archive->code = ENOMEM;
        return;
    }

    struct frame frame = {
        .type = (uint8_t)slot->type,
        .sequence = slot->sequence,
        .payload = (uint8_t *)payload.data,
        .size = payload.size,
    };
    frame_append(&bytes, &frame);
    write_at(archive, slot->offset, &bytes);
}

int archive_finish(struct archive *archive, int64_t end_us, struct err *err)
{
    struct sink *sink = &archive->encoder.sink;

    encoder_flush(&archive->encoder);
    sink_give(sink, FRAME_EXIT, json_pack("{sI}", "time_us", (json_int_t)end_us));
    sink_give(sink, FRAME_END, json_object());
    archive_drain(archive, 1);
    if (memory_ran_out())
        archive->code = ENOMEM;
    if (archive->code)
        return err_set(err, archive->code, "cannot write the recording");
    return 0;
}

void archive_free(struct archive *archive)
{
    encoder_free(&archive->encoder);
    free(archive->path);
    *archive = (struct archive){0};
}
