/* This file takes out serial numbers, UUIDs, hardware addresses and host names.  A stand-in for an
 * id has its shape, so that it parses as the original did, and is a count, so that it tells
 * nothing. */
#include "doctor/snapshot/parts.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"

#define HEX "0123456789abcdefABCDEF"

enum { SHORTEST_SERIAL = 4, SHORTEST_HEX_IN_NAME = 12, UUID_LENGTH = 36 };

/* These words mark a secret, in a file's name or in the key of one of its lines. */
static const char *const secrets[] = {"serial", "uuid", "guid", "unique_id", "hive_id", "pdi:"};

/* A host may be called as the kernel calls something, which then says nothing of the host. */
static const char kernels_words[] =
    "amdgpu,cache,card,core,cpu,device,dram,eth,gi,gpu,gt,hwmon,index,"
    "localhost,model,name,node,nvidia,package,tile";

/* The entries of these folders are named by the site, and not by the kernel. */
static const char named_by_site[] = "net,infiniband,llite";

static void add_host(struct scrubber *scrubber, const char *name)
{
    if (*name && !text_list_has(kernels_words, name) && !text_number(name).known)
        list_add(scrubber->arena, scrubber->hosts, name);
}

struct scrubber scrubber_for_this_host(struct arena *arena)
{
    struct scrubber scrubber = {.arena = arena, .stand_ins.ignores_case = true};
    char name[HOST_NAME_MAX + 1] = "";

    /* The full name comes before the short one, so that it is matched whole. */
    gethostname(name, HOST_NAME_MAX);
    add_host(&scrubber, arena_format(arena, "%s", name));
    add_host(&scrubber, arena_copy(arena, name, strcspn(name, ".")));
    add_host(&scrubber, settings_node_name());
    return scrubber;
}

/* Replace the letters and digits of `id` with the digits of `number`, padded with zeros. */
static void write_number_over(char *id, size_t length, size_t number)
{
    for (size_t end = length; end > 0; end--) {
        if (isalnum((unsigned char)id[end - 1])) {
            id[end - 1] = (char)('0' + number % 10);
            number /= 10;
        }
    }
}

/* Append the stand-in for an id, which is made when the id is first met. */
static void put_stand_in(struct scrubber *scrubber, const char *id, size_t length, struct buf *out)
{
    const char *key = arena_copy(scrubber->arena, id, length);
    void **slot = namemap_slot(scrubber->arena, &scrubber->stand_ins, key);

    if (!*slot) {
        *slot = arena_copy(scrubber->arena, id, length);
        write_number_over(*slot, length, scrubber->stand_ins.count);
    }
    buf_puts(out, *slot);
}

/* Each function named *_at() returns the length of such a thing that starts at `text`, or 0. */

static size_t uuid_at(const char *text)
{
    static const size_t groups[] = {8, 4, 4, 4, 12};

    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        bool is_last = i + 1 == COUNT_OF(groups);

        if (strspn(text, HEX) != groups[i])
            return 0;
        if (!is_last && text[groups[i]] != '-')
            return 0;
        text += groups[i] + 1;
    }
    return UUID_LENGTH;
}

/* An Ethernet address has six groups of two digits, and an InfiniBand GUID four of four. */
static size_t address_at(const char *text)
{
    size_t width = strspn(text, HEX);
    size_t length = width;
    size_t groups = 1;

    if (width != 2 && width != 4)
        return 0;
    while (text[length] == ':' && strspn(text + length + 1, HEX) == width) {
        length += 1 + width;
        groups++;
    }
    if (groups < 4 || (width == 2 && groups < 6))
        return 0;
    return length;
}

static size_t host_at(const struct scrubber *scrubber, const char *text)
{
    list_each (host, scrubber->hosts)
        if (strncasecmp(text, host, strlen(host)) == 0 &&
            !isalnum((unsigned char)text[strlen(host)]))
            return strlen(host);
    return 0;
}

/* A driver names whoever compiled it, as in "(root@builder)". */
static size_t builder_at(const char *text)
{
    if (*text != '(')
        return 0;

    size_t length = strcspn(text, ") \n");
    if (text[length] != ')' || !memchr(text, '@', length))
        return 0;
    return length + 1;
}

/* UUIDs, addresses and builders are always replaced.  These flags ask for more. */
enum { HOSTS = 1 << 0, HEX_RUNS = 1 << 1, ALL_WORDS = 1 << 2 };

static size_t id_at(const char *text, bool starts_word, unsigned kinds)
{
    size_t length = uuid_at(text);

    if (length == 0)
        length = address_at(text);
    if (length > 0)
        return length;
    if ((kinds & ALL_WORDS) && starts_word) {
        while (isalnum((unsigned char)text[length]))
            length++;
        if (length >= SHORTEST_SERIAL)
            return length;
    }
    if (kinds & HEX_RUNS) {
        length = strspn(text, HEX);
        if (length >= SHORTEST_HEX_IN_NAME)
            return length;
    }
    return 0;
}

/* Append the stand-in for the secret that starts at `text`, or else the one byte there.  Return how
 * many bytes of `text` that covers. */
static size_t put_next(struct scrubber *scrubber, const char *text, bool starts_word,
                       unsigned kinds, struct buf *out)
{
    size_t length = builder_at(text);

    if (length > 0) {
        buf_puts(out, "(user@host)");
        return length;
    }
    if ((kinds & HOSTS) && starts_word)
        length = host_at(scrubber, text);
    if (length > 0) {
        buf_puts(out, "host");
        return length;
    }
    length = id_at(text, starts_word, kinds);
    if (length > 0) {
        put_stand_in(scrubber, text, length, out);
        return length;
    }
    buf_append(out, text, 1);
    return 1;
}

static void put_scrubbed(struct scrubber *scrubber, const char *text, unsigned kinds,
                         struct buf *out)
{
    const char *at = text;

    while (*at) {
        bool starts_word = at == text || !isalnum((unsigned char)at[-1]);

        at += put_next(scrubber, at, starts_word, kinds, out);
    }
}

/* Return true if the kernel gave this name to an entry of `folder`, as it does "hwmon3". */
static bool is_kernels_name(const char *name, const char *folder)
{
    char word[32];

    text_copy(word, MIN(sizeof(word), strcspn(name, "0123456789") + 1), name);
    return text_list_has(kernels_words, word) && text_number(name + strlen(word)).known &&
           !text_list_has(named_by_site, folder);
}

const char *scrub_path(struct scrubber *scrubber, const char *path)
{
    const char *folder = "";
    struct buf out = {0};

    while (*path) {
        const char *name = arena_copy(scrubber->arena, path, strcspn(path, "/"));

        /* An interface may be named for its address, as enx001122334455 is. */
        if (is_kernels_name(name, folder))
            put_scrubbed(scrubber, name, 0, &out);
        else
            put_scrubbed(scrubber, name, HOSTS | HEX_RUNS, &out);
        path += strlen(name);
        if (*path == '/') {
            buf_puts(&out, "/");
            path++;
        }
        folder = name;
    }
    return arena_take(scrubber->arena, &out);
}

/* Return where the value starts if `text` has a secret's name, or else NULL. */
static const char *after_secret(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        const char *found = strcasestr(text, secrets[i]);

        /* "serialize" is a flag of CPUs. */
        if (!found || text_after(found, "serialize"))
            continue;
        return text_or(strpbrk(found, ":="), found + strcspn(found, " \t"));
    }
    return NULL;
}

const char *scrub_text(struct scrubber *scrubber, const char *path, const char *text)
{
    bool all_secret = after_secret(basename(path)) != NULL;
    struct buf out = {0};

    while (*text) {
        size_t length = strcspn(text, "\n");

        if (text[length] == '\n')
            length++;

        const char *line = arena_copy(scrubber->arena, text, length);
        const char *value = line;

        if (!all_secret)
            value = text_or(after_secret(line), line + length);

        const char *key = arena_copy(scrubber->arena, line, (size_t)(value - line));
        put_scrubbed(scrubber, key, HOSTS, &out);
        put_scrubbed(scrubber, value, HOSTS | ALL_WORDS, &out);
        text += length;
    }
    return arena_take(scrubber->arena, &out);
}

const char *scrub_ids(struct scrubber *scrubber, const char *text)
{
    struct buf out = {0};

    put_scrubbed(scrubber, text, 0, &out);
    return arena_take(scrubber->arena, &out);
}
