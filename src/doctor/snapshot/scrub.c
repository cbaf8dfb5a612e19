/* Taking out serial numbers, UUIDs, hardware addresses and host names.  A stand-in for an id has
 * its shape, so that it parses as the original did, and is a count, so that it tells nothing. */
#include "doctor/snapshot/parts.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"

#define HEX "0123456789abcdefABCDEF"

enum { SHORTEST_SERIAL = 4, SHORTEST_HEX_IN_NAME = 12, UUID_LENGTH = 36 };

/* In a file's name, or in the key of one of its lines. */
static const char *const secrets[] = {"serial", "uuid", "guid", "unique_id", "hive_id", "pdi:"};

/* A host may be called as the kernel calls something, which then says nothing of the host. */
static const char kernels_words[] =
    "amdgpu,cache,card,core,cpu,device,dram,eth,gi,gpu,gt,hwmon,index,"
    "localhost,model,name,node,nvidia,package,tile";

/* Whose entries a site names. */
static const char named_by_site[] = "net,infiniband,llite";

static void add_host(struct scrubber *scrubber, const char *name)
{
    if (*name && !text_list_has(kernels_words, name) && !text_number(name).known)
        list_add(scrubber->arena, scrubber->hosts, name);
}

/* The longest first. */
struct scrubber scrubber_for_this_host(struct arena *arena)
{
    struct scrubber scrubber = {arena, .stand_ins.ignores_case = true};
    char name[HOST_NAME_MAX + 1] = "";

    gethostname(name, HOST_NAME_MAX);
    add_host(&scrubber, arena_format(arena, "%s", name));
    add_host(&scrubber, arena_copy(arena, name, strcspn(name, ".")));
    add_host(&scrubber, settings_node_name());
    return scrubber;
}

static void put_stand_in(struct scrubber *scrubber, const char *id, size_t length, struct buf *out)
{
    void **slot = namemap_slot(scrubber->arena, &scrubber->stand_ins,
                               arena_copy(scrubber->arena, id, length));

    if (!*slot) {
        char *made = *slot = arena_copy(scrubber->arena, id, length);

        for (size_t at = length, count = scrubber->stand_ins.count; at-- > 0;) {
            if (isalnum((unsigned char)made[at])) {
                made[at] = (char)('0' + count % 10);
                count /= 10;
            }
        }
    }
    buf_puts(out, *slot);
}

/* Each of these gives the length of what starts at `text`, or 0. */

static size_t uuid_at(const char *text)
{
    static const size_t groups[] = {8, 4, 4, 4, 12};

    for (size_t i = 0; i < COUNT_OF(groups); text += groups[i++] + 1)
        if (strspn(text, HEX) != groups[i] || (i + 1 < COUNT_OF(groups) && text[groups[i]] != '-'))
            return 0;
    return UUID_LENGTH;
}

/* An Ethernet address has six groups of two digits, and an InfiniBand GUID four of four. */
static size_t address_at(const char *text)
{
    size_t width = strspn(text, HEX), groups = 1;

    while ((width == 2 || width == 4) && text[groups * (width + 1) - 1] == ':' &&
           strspn(text + groups * (width + 1), HEX) == width)
        groups++;
    return groups >= (width == 2 ? 6 : 4) ? groups * (width + 1) - 1 : 0;
}

static size_t host_at(const struct scrubber *scrubber, const char *text)
{
    list_each (host, scrubber->hosts)
        if (strncasecmp(text, host, strlen(host)) == 0 &&
            !isalnum((unsigned char)text[strlen(host)]))
            return strlen(host);
    return 0;
}

/* "(root@builder)", of whoever compiled a driver. */
static size_t builder_at(const char *text)
{
    size_t length = *text == '(' ? strcspn(text, ") \n") : 0;

    return memchr(text, '@', length) && text[length] == ')' ? length + 1 : 0;
}

enum { HOSTS = 1 << 0, HEX_RUNS = 1 << 1, ALL_WORDS = 1 << 2 };

static size_t id_at(const char *text, bool starts_word, unsigned kinds)
{
    size_t length = uuid_at(text) ?: address_at(text), word = 0;

    while (isalnum((unsigned char)text[word]))
        word++;
    if (!length && kinds & ALL_WORDS && starts_word && word >= SHORTEST_SERIAL)
        return word;
    if (!length && kinds & HEX_RUNS && strspn(text, HEX) >= SHORTEST_HEX_IN_NAME)
        return strspn(text, HEX);
    return length;
}

static void put_scrubbed(struct scrubber *scrubber, const char *text, unsigned kinds,
                         struct buf *out)
{
    for (const char *at = text; *at;) {
        bool starts_word = at == text || !isalnum((unsigned char)at[-1]);
        size_t length;

        if ((length = builder_at(at)))
            buf_puts(out, "(user@host)");
        else if (kinds & HOSTS && starts_word && (length = host_at(scrubber, at)))
            buf_puts(out, "host");
        else if ((length = id_at(at, starts_word, kinds)))
            put_stand_in(scrubber, at, length, out);
        else
            buf_append(out, at, length = 1);
        at += length;
    }
}

static bool is_kernels_name(const char *name, const char *folder)
{
    char word[32];

    text_copy(word, MIN(sizeof(word), strcspn(name, "0123456789") + 1), name);
    return text_list_has(kernels_words, word) && text_number(name + strlen(word)).known &&
           !text_list_has(named_by_site, folder);
}

/* An interface may be named for its address, as enx001122334455 is. */
const char *scrub_path(struct scrubber *scrubber, const char *path)
{
    const char *folder = "";
    struct buf out = {0};

    while (*path) {
        const char *name = arena_copy(scrubber->arena, path, strcspn(path, "/"));

        put_scrubbed(scrubber, name, is_kernels_name(name, folder) ? 0 : HOSTS | HEX_RUNS, &out);
        path += strlen(name);
        if (*path)
            buf_append(&out, path++, 1);
        folder = name;
    }
    return arena_take(scrubber->arena, &out);
}

/* Where the value starts, if the text has a secret's name. */
static const char *after_secret(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        const char *found = strcasestr(text, secrets[i]);

        /* "serialize" is a flag of CPUs. */
        if (found && !text_after(found, "serialize"))
            return strpbrk(found, ":=") ?: found + strcspn(found, " \t");
    }
    return NULL;
}

const char *scrub_text(struct scrubber *scrubber, const char *path, const char *text)
{
    bool all_secret = after_secret(basename(path));
    struct buf out = {0};

    while (*text) {
        size_t length = strcspn(text, "\n");
        const char *line = arena_copy(scrubber->arena, text, length + (text[length] != '\0'));
        const char *value = all_secret ? line : after_secret(line) ?: line + strlen(line);

        put_scrubbed(scrubber, arena_copy(scrubber->arena, line, (size_t)(value - line)), HOSTS,
                     &out);
        put_scrubbed(scrubber, value, HOSTS | ALL_WORDS, &out);
        text += strlen(line);
    }
    return arena_take(scrubber->arena, &out);
}

const char *scrub_ids(struct scrubber *scrubber, const char *text)
{
    struct buf out = {0};

    put_scrubbed(scrubber, text, 0, &out);
    return arena_take(scrubber->arena, &out);
}
