#include "hook/reason.h"

#include <string.h>
#include <zlib.h>

#include "base/text.h"

#define PREFIX "gpuward: "
#define SEAL_LENGTH strlen(" #0000")

/* Append the checksum of what the reason holds so far. */
static void seal(char reason[REASON_SIZE])
{
    unsigned long checksum = crc32(0, (const Bytef *)reason, (uInt)strlen(reason));

    text_append(reason, REASON_SIZE, " #%04lx", checksum & 0xffff);
}

const char *reason_write(const struct health_finding *cause, char reason[REASON_SIZE])
{
    text_format(reason, REASON_SIZE - SEAL_LENGTH, PREFIX "%s: %s", cause->id, cause->text);
    for (char *at = reason; *at; at++) {
        if (*at == '\'')
            *at = '`';
        else if (*at < ' ' || *at > '~' || strchr("\"\\|", *at))
            *at = '?';
    }
    seal(reason);
    return reason;
}

const char *reason_prefix(const char *id, char prefix[REASON_SIZE])
{
    return text_format(prefix, REASON_SIZE, PREFIX "%s:", id);
}

void reason_find_id(const char *reason, char id[HEALTH_ID_SIZE])
{
    size_t length = strlen(reason);
    char resealed[REASON_SIZE];

    id[0] = '\0';
    if (length < strlen(PREFIX) + SEAL_LENGTH || length >= REASON_SIZE)
        return;
    if (!text_after(reason, PREFIX))
        return;
    text_copy(resealed, length - SEAL_LENGTH + 1, reason);
    seal(resealed);
    if (strcmp(resealed, reason) == 0)
        text_copy_until(id, HEALTH_ID_SIZE, reason + strlen(PREFIX), ':');
}
