#include "convert/logs/unzip.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    INPUT_SIZE = 16 * 1024,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS, /* the 16 asks zlib for gzip's header and checksum */
};

static const unsigned char GZIP_MAGIC[] = {0x1f, 0x8b};

static size_t read_file(struct unzip *unzip, void *room, size_t size)
{
    size_t length = fread(room, 1, size, unzip->file);

    unzip->offset += length;
    return length;
}

/* Return false if no input is left. */
static bool has_input(struct unzip *unzip)
{
    z_stream *stream = &unzip->stream;

    if (stream->avail_in == 0) {
        stream->next_in = unzip->input;
        stream->avail_in = (uInt)read_file(unzip, unzip->input, INPUT_SIZE);
    }
    return stream->avail_in > 0;
}

int unzip_open(struct unzip *unzip, const char *path, struct err *err)
{
    int fd;

    *unzip = (struct unzip){0};
    if (strcmp(path, "-") == 0)
        fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return err_set(err, errno, "cannot open it");
    unzip->file = fdopen(fd, "r");
    if (!unzip->file) {
        err_set(err, errno, "cannot open it");
        close(fd);
        return -1;
    }
    unzip->input = memory_alloc(INPUT_SIZE);
    if (!unzip->input)
        return err_set(err, ENOMEM, "cannot open it");

    if (!has_input(unzip) && ferror(unzip->file))
        return err_set(err, errno, "read failed");
    unzip->is_gzip = unzip->stream.avail_in >= sizeof(GZIP_MAGIC) &&
                     memcmp(unzip->input, GZIP_MAGIC, sizeof(GZIP_MAGIC)) == 0;
    if (unzip->is_gzip && inflateInit2(&unzip->stream, GZIP_WINDOW_BITS) != Z_OK)
        return err_set(err, ENOMEM, "cannot open it");
    return 0;
}

void unzip_close(struct unzip *unzip)
{
    if (unzip->is_gzip)
        inflateEnd(&unzip->stream);
    if (unzip->file)
        fclose(unzip->file);
    free(unzip->input);
    *unzip = (struct unzip){0};
}

/* Hand out what unzip_open() has read, and then the rest of the file. */
static size_t read_plain(struct unzip *unzip, char *room, size_t size)
{
    z_stream *stream = &unzip->stream;
    uInt ahead = (uInt)MIN(size, stream->avail_in);

    memcpy(room, stream->next_in, ahead);
    stream->next_in += ahead;
    stream->avail_in -= ahead;
    return ahead + read_file(unzip, room + ahead, size - ahead);
}

/* Return 1 at the start of another member, or 0 at the file's end.  Like gzip, pass over the zeros
 * that pad a file to a whole block. */
static int begin_member(struct unzip *unzip, struct err *err)
{
    z_stream *stream = &unzip->stream;

    while (has_input(unzip) && *stream->next_in == 0) {
        stream->next_in++;
        stream->avail_in--;
    }
    if (stream->avail_in == 0)
        return 0;
    if (*stream->next_in != GZIP_MAGIC[0])
        return err_set(err, 0,
                       "other data follows its compressed data; join compressed and plain files "
                       "with zcat -f");
    inflateReset(stream);
    unzip->in_member = true;
    return 1;
}

/* Inflate until the output is full or the file ends.  A fault comes again at the next call. */
static int inflate_members(struct unzip *unzip, struct err *err)
{
    while (unzip->stream.avail_out > 0) {
        if (!unzip->in_member) {
            int begun = begin_member(unzip, err);

            if (begun <= 0)
                return begun;
        }

        bool is_last = !has_input(unzip);
        int code = inflate(&unzip->stream, Z_NO_FLUSH);

        if (code == Z_STREAM_END)
            unzip->in_member = false;
        else if (code == Z_BUF_ERROR && is_last)
            return err_set(err, 0,
                           "its compressed data is cut short; to read the part that is there, pipe "
                           "it through zcat");
        else if (code == Z_MEM_ERROR)
            return err_set(err, ENOMEM, "read failed");
        else if (code != Z_OK)
            return err_set(err, 0, "its compressed data is damaged");
    }
    return 0;
}

ssize_t unzip_read(struct unzip *unzip, char *room, size_t size, struct err *err)
{
    size_t length;
    int result = 0;

    if (unzip->is_gzip) {
        unzip->stream.next_out = (Bytef *)room;
        unzip->stream.avail_out = (uInt)size;
        result = inflate_members(unzip, err);
        length = size - unzip->stream.avail_out;
    } else {
        length = read_plain(unzip, room, size);
    }

    if (ferror(unzip->file))
        return err_set(err, errno, "read failed");
    if (length > 0)
        return (ssize_t)length;
    return result;
}
