#include "base/user.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>

#include "base/child_call.h"
#include "base/clock.h"
#include "base/text.h"

#define ANSWER_WITHIN_US SECOND_US
#define KEPT_FOR_US (600 * SECOND_US)
#define SILENCE_LASTS_US (60 * SECOND_US)

/* One question to the directory, by name or else by uid, and its answer. */
struct entry {
    bool by_name;
    char name[USER_NAME_SIZE];
    uint32_t uid;
    enum user_answer answer;
    int64_t expires_us;
};

struct lookup {
    struct entry entry;
    char home[PATH_MAX];
};

static struct {
    struct entry *entries;
    size_t count;
    int64_t silent_until_us;
} cache;

/* Return true if a look-up that left this errno value failed.  getpwnam(3) lists these, and any
 * other value may only mean that there is no such user. */
static bool is_failure(int code)
{
    return code == EINTR || code == EIO || code == EMFILE || code == ENFILE || code == ENOMEM ||
           code == ERANGE;
}

/* In the child, put the directory's answer into a struct lookup. */
static void look_up(void *record)
{
    struct lookup *lookup = record;
    struct entry *entry = &lookup->entry;
    const struct passwd *user;

    errno = 0;
    if (entry->by_name)
        user = getpwnam(entry->name);
    else
        user = getpwuid(entry->uid);
    if (!user) {
        entry->answer = USER_UNKNOWN;
        if (is_failure(errno))
            entry->answer = USER_NO_ANSWER;
        return;
    }
    entry->answer = USER_FOUND;
    entry->uid = user->pw_uid;
    if (!entry->by_name)
        text_copy(entry->name, sizeof(entry->name), user->pw_name);
    text_copy(lookup->home, sizeof(lookup->home), user->pw_dir);
}

/* Have a child answer the question, unless the directory was silent a short while ago. */
static void ask_directory(struct lookup *lookup)
{
    lookup->entry.answer = USER_NO_ANSWER;
    if (clock_now_us() < cache.silent_until_us)
        return;
    if (child_call_record("gw-user", look_up, lookup, sizeof(*lookup),
                          clock_now_us() + ANSWER_WITHIN_US, NULL) == CHILD_TIMED_OUT)
        cache.silent_until_us = clock_now_us() + SILENCE_LASTS_US;
}

/* Return the kept answer to this question, however old it is, or NULL. */
static struct entry *find_cached(const struct entry *question)
{
    for (size_t i = 0; i < cache.count; i++) {
        struct entry *entry = &cache.entries[i];

        if (entry->by_name != question->by_name)
            continue;
        if (entry->by_name && strcmp(entry->name, question->name) == 0)
            return entry;
        if (!entry->by_name && entry->uid == question->uid)
            return entry;
    }
    return NULL;
}

/* Answer from the cache, or else from the directory.  An old answer is better than none. */
static struct entry answer(const struct entry *question)
{
    struct entry *cached = find_cached(question);
    struct lookup lookup = {.entry = *question};

    if (cached && clock_now_us() < cached->expires_us)
        return *cached;
    ask_directory(&lookup);
    if (lookup.entry.answer == USER_NO_ANSWER && cached)
        return *cached;
    if (lookup.entry.answer == USER_NO_ANSWER)
        return lookup.entry;

    lookup.entry.expires_us = clock_now_us() + KEPT_FOR_US;
    if (!cached)
        cached = array_push(&cache.entries, &cache.count, sizeof(*cached));
    if (cached)
        *cached = lookup.entry;
    return lookup.entry;
}

const char *user_name(uint32_t uid, char name[USER_NAME_SIZE])
{
    struct entry entry = answer(&(struct entry){.uid = uid});

    if (entry.answer == USER_FOUND)
        return text_copy(name, USER_NAME_SIZE, entry.name);
    return text_format(name, USER_NAME_SIZE, "%" PRIu32, uid);
}

enum user_answer user_find(const char *name, uint32_t *uid)
{
    struct reading number = text_number(name);
    struct entry entry = {.by_name = true};

    if (number.known && number.value <= UINT32_MAX) {
        *uid = (uint32_t)number.value;
        return USER_FOUND;
    }
    if (number.known || !*name || strlen(name) >= sizeof(entry.name))
        return USER_UNKNOWN;

    text_copy(entry.name, sizeof(entry.name), name);
    entry = answer(&entry);
    if (entry.answer == USER_FOUND)
        *uid = entry.uid;
    return entry.answer;
}

bool user_home(uint32_t uid, char home[PATH_MAX])
{
    struct lookup lookup = {.entry.uid = uid};

    ask_directory(&lookup);
    text_copy(home, PATH_MAX, lookup.home);
    return lookup.entry.answer == USER_FOUND;
}
