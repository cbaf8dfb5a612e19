#include "live/users.h"

#include <pwd.h>

#include "base/text.h"
#include "live/errand.h"
#include "live/view.h"

#define ANSWER_WITHIN_US (2 * SECOND_US)
#define ASK_AGAIN_AFTER_US (600 * SECOND_US)

struct user {
    uint32_t uid;
    int64_t ask_after_us;
    char name[VIEW_USER_SIZE];
};

static void look_up(void *record)
{
    struct user *user = record;
    const struct passwd *entry = getpwuid(user->uid);

    if (!entry)
        return;
    text_copy(user->name, sizeof(user->name), entry->pw_name);
    user->ask_after_us = NEVER_US;
}

const char *users_name(struct idmap *names, uint32_t uid)
{
    struct user *user = idmap_get(names, uid) ?: idmap_add(names, uid, sizeof(*user));

    if (!user)
        return "";
    if (user->ask_after_us != NEVER_US && clock_now_us() >= user->ask_after_us) {
        *user = (struct user){uid, clock_now_us() + ASK_AGAIN_AFTER_US, ""};
        text_format(user->name, sizeof(user->name), "%u", uid);
        errand_run("gw-user", look_up, user, sizeof(*user), clock_now_us() + ANSWER_WITHIN_US);
    }
    return user->name;
}
