#include "slurm/conf/value.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define MAX_COUNT (UINT64_C(1) << 60)

bool conf_list_has(const char *list, const char *word)
{
    for (size_t length; list && *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(word) && strncasecmp(list, word, length) == 0)
            return true;
    }
    return false;
}

static enum conf_fault parse_integer(enum conf_type type, const char *text, uint64_t *number)
{
    uint64_t most = type == CONF_U16 ? UINT16_MAX : type == CONF_U32 ? UINT32_MAX : UINT64_MAX;
    char *end;

    errno = 0;
    *number = strtoull(text, &end, 0);
    if (type != CONF_U16 && tolower((unsigned char)*end) == 'k') {
        *number *= KIB;
        end++;
    }
    if (*end)
        return CONF_NOT_A_NUMBER;
    if (*text == '-')
        return CONF_NEGATIVE;
    return errno == ERANGE || *number > most ? CONF_TOO_LARGE : CONF_FINE;
}

enum conf_fault conf_parse_value(enum conf_type type, const char *text, uint64_t *number)
{
    char *end;

    *number = 0;
    if (type == CONF_TEXT)
        return CONF_FINE;
    if (type == CONF_BOOL) {
        *number = conf_list_has("yes,up,true,1", text);
        return *number || conf_list_has("no,down,false,0", text) ? CONF_FINE : CONF_NOT_A_BOOL;
    }
    if (isalpha((unsigned char)*text) && conf_list_has("unlimited,infinite", text)) {
        *number = CONF_UNLIMITED;
        return CONF_FINE;
    }
    if (type != CONF_REAL)
        return parse_integer(type, text, number);
    (void)strtod(text, &end);
    return *end ? CONF_NOT_A_NUMBER : CONF_FINE;
}

struct reading conf_parse_minutes(const char *text)
{
    uint64_t fields[4] = {0}, days = 0;
    bool has_days = false;
    size_t count = 0;

    if (conf_list_has("unlimited,infinite,-1", text))
        return reading_of(CONF_UNLIMITED);
    do {
        struct reading field =
            isdigit((unsigned char)*text) ? text_take_number(&text) : (struct reading){0};

        if (!field.known || field.value > UINT32_MAX || count == 3)
            return (struct reading){0};
        if (*text == '-' && count == 0 && !has_days) {
            has_days = true;
            days = field.value;
            text += !text[1]; /* "2-" is two days */
        } else {
            fields[count++] = field.value;
        }
    } while (*text && (*text == ':' || (*text == '-' && count == 0)) && text++);
    if (*text)
        return (struct reading){0};
    if (!has_days && count < 3)
        return reading_of(fields[0] + howmany(fields[1], 60));
    return reading_of(60 * (24 * days + fields[0]) + fields[1] + howmany(fields[2], 60));
}

struct reading conf_parse_count(const char *text)
{
    static const char prefixes[] = "kmgtp";
    struct reading count = text_take_number(&text);
    const char *prefix = *text ? strchr(prefixes, tolower((unsigned char)*text)) : NULL;

    if (prefix) {
        uint64_t base = strcasecmp(++text, "b") == 0 ? 1000 : KIB;

        text += conf_list_has("b,ib", text) ? strlen(text) : 0;
        for (const char *step = prefixes; step <= prefix; step++)
            count.known &= !__builtin_mul_overflow(count.value, base, &count.value);
    }
    count.known &= !*text && count.value < MAX_COUNT;
    return count;
}

bool conf_parse_ranges(const char *text, bool *members, size_t count)
{
    memset(members, 0, count);
    while (*(text += strspn(text, ",[]"))) {
        struct reading low = text_take_number(&text), high = low;

        if (*text == '-' && *++text)
            high = text_take_number(&text);
        if (!low.known || !high.known || low.value > high.value || high.value >= count)
            return false;
        memset(members + low.value, true, high.value - low.value + 1);
    }
    return true;
}

static struct conf_gres *parse_entry(struct arena *arena, char *text)
{
    struct conf_gres *gres = ARENA_NEW(arena, struct conf_gres);
    char *note = strchr(text, '(');

    if (note) {
        *note++ = '\0';
        gres->sockets = text_after(strsep(&note, ")"), "S:");
    }
    gres->name = strsep(&text, ":");
    gres->count = 1;
    for (const char *field; (field = strsep(&text, ":"));) {
        if (!text && isdigit((unsigned char)*field)) {
            struct reading count = conf_parse_count(field);

            gres->malformed = !count.known;
            gres->count = count.known ? count.value : 0;
        } else if (!gres->type && *field && strcasecmp(field, "no_consume") != 0) {
            gres->type = field;
        }
    }
    return gres;
}

struct conf_gres_list conf_parse_gres(struct arena *arena, const char *text)
{
    struct conf_gres_list list = {0};

    while (text && *(text += strspn(text, ","))) {
        size_t length = strcspn(text, ",(");

        if (text[length] == '(')
            length += strcspn(text + length, ")");
        length += strcspn(text + length, ",");
        list_add(arena, list, parse_entry(arena, arena_copy(arena, text, length)));
        text += length;
    }
    return list;
}

uint64_t conf_gres_count(struct conf_gres_list list, const char *name, const char *type)
{
    uint64_t count = 0;

    list_each (gres, list)
        if (strcmp(gres->name, name) == 0 && (!type || strcasecmp(gres->type ?: "", type) == 0))
            count = MIN(count + gres->count, MAX_COUNT);
    return count;
}

bool conf_gres_is_share(const char *name)
{
    return conf_list_has("shard,mps", name);
}
