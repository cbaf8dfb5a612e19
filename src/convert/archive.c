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

static void write_at(struct archive *archive, uint64_t offset, const struct buf *bytes)
{
    int fd = archive->code ? -1 : open(archive->path, O_WRONLY | O_CLOEXEC);

    if (!archive->code && (fd < 0 || lseek(fd, (off_t)offset, SEEK_SET) < 0 ||
                           fs_write_all(fd, bytes->data, bytes->size) != 0))
        archive->code = errno;
    if (fd >= 0 && close(fd) != 0 && !archive->code)
        archive->code = errno;
    if (bytes->failed)
        archive->code = ENOMEM;
}

int archive_open(struct archive *archive, const char *folder, const char *name, struct err *err)
{
    uint8_t header[RECORD_HEADER_SIZE];
    char stem[NAME_SIZE], path[PATH_MAX];
    int fd;

    text_copy(stem, sizeof(stem), *name ? name : "log");
    for (char *at = stem; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == stem || !strchr("-_.", *at)))
            *at = '_';
    text_format(path, sizeof(path), "%s/%s.gwr", folder, stem);
    for (int copy = 2; (fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0;
         copy++) {
        if (errno != EEXIST)
            return err_set(err, errno, "cannot write the recording");
        text_format(path, sizeof(path), "%s/%s.%d.gwr", folder, stem, copy);
    }
    close(fd);

    *archive = (struct archive){.path = memory_copy_text(path)};
    encoder_init(&archive->encoder);
    record_header_make(header);
    buf_append(&archive->encoder.out, header, sizeof(header));
    return archive->path ? 0 : err_set(err, ENOMEM, "cannot write the recording");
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

    json_object_set_new(body, "room", json_stringn(memset(room, ' ', sizeof(room)), sizeof(room)));
    encoder->sink.fact(&encoder->sink, type, body);

    size_t size = json_dumpb(body, NULL, 0, JSON_COMPACT);
    json_object_del(body, "room"); /* the encoder keeps declarations */
    json_decref(body);
    return (struct archive_slot){type, encoder->sequence - 1,
                                 archive->written + encoder->out.size - size - FRAME_HEADER_SIZE,
                                 size};
}

void archive_fill(struct archive *archive, const struct archive_slot *slot, json_t *body)
{
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    AUTO_BUF struct buf payload = {0};
    AUTO_BUF struct buf frame = {0};

    json_decref(body);
    archive_drain(archive, 1);
    if (!text || strlen(text) > slot->size) {
        archive->code = text ? EOVERFLOW : ENOMEM;
        return;
    }
    buf_puts(&payload, text);
    buf_repeat(&payload, ' ', slot->size - payload.size);
    frame_append(&frame, &(struct frame){(uint8_t)slot->type, slot->sequence,
                                         (uint8_t *)payload.data, payload.size});
    frame.failed |= payload.failed;
    write_at(archive, slot->offset, &frame);
}

int archive_finish(struct archive *archive, int64_t end_us, struct err *err)
{
    struct sink *sink = &archive->encoder.sink;

    encoder_flush(&archive->encoder);
    sink_give(sink, FRAME_EXIT, json_pack("{sI}", "time_us", (json_int_t)end_us));
    sink_give(sink, FRAME_END, json_object());
    archive_drain(archive, 1);
    return archive->code ? err_set(err, archive->code, "cannot write the recording") : 0;
}

void archive_free(struct archive *archive)
{
    encoder_free(&archive->encoder);
    free(archive->path);
    *archive = (struct archive){0};
}
