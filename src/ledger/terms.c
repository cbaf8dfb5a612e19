#include "ledger/terms.h"

#include <string.h>
#include <strings.h>

struct span {
    const char *at;
    size_t length;
};

static bool is(struct span span, const char *word)
{
    return strlen(word) == span.length && strncmp(span.at, word, span.length) == 0;
}

static int hex_digit(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'A' && digit <= 'F' ? digit - 'A' + 10 : -1;
}

/* The text ends up on a terminal, so it may hold no control character. */
static bool take_text(struct span span, char *to, size_t size)
{
    size_t used = 0;

    for (size_t i = 0; i < span.length; i++) {
        int byte = span.at[i] == '+' ? ' ' : (unsigned char)span.at[i];

        if (byte == '%') {
            if (i + 2 >= span.length || hex_digit(span.at[i + 1]) < 0 ||
                hex_digit(span.at[i + 2]) < 0)
                return false;
            byte = 16 * hex_digit(span.at[i + 1]) + hex_digit(span.at[i + 2]);
            i += 2;
        }
        if (byte < ' ' || byte == 0x7f || used + 1 == size)
            return false;
        to[used++] = (char)byte;
    }
    to[used] = '\0';
    return true;
}

static bool take_bytes(struct span span, uint64_t *bytes)
{
    *bytes = 0;
    for (size_t i = 0; i < span.length; i++)
        if (span.at[i] < '0' || span.at[i] > '9' || __builtin_mul_overflow(*bytes, 10, bytes) ||
            __builtin_add_overflow(*bytes, span.at[i] - '0', bytes))
            return false;
    return span.length > 0;
}

static bool take_field(struct span key, struct span value, struct cap_terms *terms)
{
    if (is(key, "ledger"))
        return take_text(value, terms->ledger, sizeof(terms->ledger));
    if (is(key, "job"))
        return take_text(value, terms->job, sizeof(terms->job));
    if (is(key, "name"))
        return take_text(value, terms->name, sizeof(terms->name));
    if (is(key, "advice"))
        return take_text(value, terms->advice, sizeof(terms->advice));
    if (is(key, "other"))
        return take_bytes(value, &terms->other_bytes);
    terms->by_driver |= is(key, "by") && is(value, "driver");
    terms->roams |= is(key, "roams") && is(value, "yes");
    if (key.length == 0 || (key.at[0] >= 'a' && key.at[0] <= 'z'))
        return key.length > 0;
    if (terms->gpu_count == TERMS_MAX_GPUS)
        return false;

    struct terms_gpu *gpu = &terms->gpus[terms->gpu_count++];
    return take_text(key, gpu->uuid, sizeof(gpu->uuid)) && take_bytes(value, &gpu->bytes);
}

int terms_next(const char **cursor, struct cap_terms *terms)
{
    const char *at = *cursor;
    bool sound = true;

    if (!at || !*at)
        return 0;
    memset(terms, 0, sizeof(*terms));
    while (*at && *at != ';') {
        size_t length = strcspn(at, ",;"), key_length = strcspn(at, "=,;");

        sound = sound && key_length < length &&
                take_field((struct span){at, key_length},
                           (struct span){at + key_length + 1, length - key_length - 1}, terms);
        at += length + (at[length] == ',');
    }
    *cursor = at + (*at == ';');
    return sound && terms->ledger[0] == '/' ? 1 : -1;
}

bool terms_bind(const struct cap_terms *terms, const char *job)
{
    return !terms->job[0] || !job || !*job || strcmp(terms->job, job) == 0;
}

const char *terms_bare_uuid(const char *uuid)
{
    return strncmp(uuid, "GPU-", 4) == 0 || strncmp(uuid, "MIG-", 4) == 0 ? uuid + 4 : uuid;
}

uint64_t terms_bytes(const struct cap_terms *terms, const char *uuid)
{
    for (size_t i = 0; i < terms->gpu_count; i++)
        if (strcasecmp(terms_bare_uuid(terms->gpus[i].uuid), terms_bare_uuid(uuid)) == 0)
            return terms->gpus[i].bytes;
    return terms->other_bytes;
}

uint64_t terms_largest(const struct cap_terms *terms)
{
    uint64_t largest = terms->other_bytes;

    for (size_t i = 0; i < terms->gpu_count; i++)
        largest = MAX(largest, terms->gpus[i].bytes);
    return largest;
}
