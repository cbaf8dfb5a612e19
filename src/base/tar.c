#include "base/tar.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <zlib.h>

#include "base/text.h"

enum { BLOCK_SIZE = 512, GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8 };

/* The header of an entry, in POSIX's ustar format. */
struct header {
    char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8];
    char type, target[100], magic[6], version[2], user[32], group[32], major[8], minor[8];
    char unused[167];
};

_Static_assert(sizeof(struct header) == BLOCK_SIZE, "a header is one block");

#define PUT_OCTAL(field, value)                                                                    \
    text_format(field, sizeof(field), "%0*llo", (int)sizeof(field) - 1, (unsigned long long)(value))

/* Append an entry's header with this type, and then a file's bytes, padded to whole blocks. */
static void put_block(struct buf *archive, char type, const struct tar_entry *entry)
{
    struct header header = {.type = type, .magic = "ustar", .version = {'0', '0'}};
    size_t size = 0;
    unsigned sum = 0;

    if (S_ISREG(entry->mode))
        size = entry->size;
    text_copy(header.name, sizeof(header.name), entry->path);
    if (S_ISLNK(entry->mode))
        text_copy(header.target, sizeof(header.target), entry->data);
    PUT_OCTAL(header.mode, entry->mode & 0777);
    PUT_OCTAL(header.uid, 0);
    PUT_OCTAL(header.gid, 0);
    PUT_OCTAL(header.size, size);
    PUT_OCTAL(header.time, time(NULL));
    PUT_OCTAL(header.major, major(entry->device));
    PUT_OCTAL(header.minor, minor(entry->device));
    memset(header.checksum, ' ', sizeof(header.checksum));
    for (size_t i = 0; i < sizeof(header); i++)
        sum += ((const unsigned char *)&header)[i];
    text_format(header.checksum, sizeof(header.checksum), "%06o", sum);
    buf_append(archive, &header, sizeof(header));
    buf_append(archive, entry->data, size);
    buf_repeat(archive, '\0', (BLOCK_SIZE - size % BLOCK_SIZE) % BLOCK_SIZE);
}

/* If `value` does not fit in a header, append it as a pax record, which goes before the header. */
static void put_if_long(struct buf *archive, const char *key, const char *value)
{
    AUTO_BUF struct buf record = {0};

    if (strlen(value) < sizeof(((struct header *)NULL)->name))
        return;

    /* The record starts with its own length, which counts its three or four digits too. */
    size_t length = 3 + strlen(key) + strlen(value) + strlen(" =\n");
    if (length >= 1000)
        length++;
    buf_printf(&record, "%zu %s=%s\n", length, key, value);
    if (record.failed)
        archive->failed = true;

    const struct tar_entry entry = {
        .path = "pax", .mode = S_IFREG | 0644, .data = record.data, .size = record.size};
    put_block(archive, 'x', &entry);
}

/* Return ustar's type flag for a file of this mode. */
static char type_of(mode_t mode)
{
    if (S_ISDIR(mode))
        return '5';
    if (S_ISLNK(mode))
        return '2';
    if (S_ISCHR(mode))
        return '3';
    return '0';
}

void tar_add(struct buf *archive, const struct tar_entry *entry)
{
    put_if_long(archive, "path", entry->path);
    if (S_ISLNK(entry->mode))
        put_if_long(archive, "linkpath", entry->data);
    put_block(archive, type_of(entry->mode), entry);
}

void tar_finish(struct buf *archive)
{
    buf_repeat(archive, '\0', 2 * (size_t)BLOCK_SIZE);
}

void tar_compress(const struct buf *archive, struct buf *out)
{
    z_stream stream = {.next_in = (Bytef *)archive->data, .avail_in = (uInt)archive->size};
    int code = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                            MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

    while (code == Z_OK) {
        Bytef block[16384];

        stream.next_out = block;
        stream.avail_out = sizeof(block);
        code = deflate(&stream, Z_FINISH);
        buf_append(out, block, sizeof(block) - stream.avail_out);
    }
    deflateEnd(&stream);
    if (archive->failed || code != Z_STREAM_END)
        out->failed = true;
}
