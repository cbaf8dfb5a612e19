#include "preload/accounts.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "ledger/terms.h"
#include "preload/parts.h"

#pragma weak __register_atfork /* what pthread_atfork() calls; musl has none */
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void), void *dso);

enum cap_state { STATE_UNREAD, STATE_FREE, STATE_CAPPED };

static struct cap {
    struct cap_terms terms;
    struct ledger ledger;
} caps[TERMS_MAX_NESTED];
static size_t cap_count;

static struct account {
    bool open;
    char uuid[LEDGER_UUID_SIZE];
    struct cap_column {
        struct ledger *ledger;
        int column;
        uint64_t limit;
    } in[TERMS_MAX_NESTED];
} accounts[MAX_DEVICES];

/* Held to change any of the above, and across a fork, which must not copy a ledger's descriptor. */
static pthread_mutex_t setup = PTHREAD_MUTEX_INITIALIZER;
static enum cap_state state;
static bool joined;

static void lock_setup(void)
{
    pthread_mutex_lock(&setup);
}

static void unlock_setup(void)
{
    pthread_mutex_unlock(&setup);
}

static void start_child(void)
{
    if (joined)
        state = STATE_FREE;
    unlock_setup();
}

static void read_caps(void)
{
    const char *cursor = getenv(TERMS_VARIABLE), *job = getenv("SLURM_JOB_ID");

    for (int found;
         cap_count < TERMS_MAX_NESTED && (found = terms_next(&cursor, &caps[cap_count].terms));) {
        if (found < 0)
            say("warning: an entry of $" TERMS_VARIABLE
                " is damaged, so its cap on GPU memory does "
                "not apply");
        else if (!caps[cap_count].terms.by_driver && terms_bind(&caps[cap_count].terms, job))
            cap_count++;
    }
}

bool accounts_apply(void)
{
    static bool guards_forks;

    if (!driver_bind(NULL))
        return false;
    if (__atomic_load_n(&state, __ATOMIC_ACQUIRE) == STATE_UNREAD) {
        if (!__atomic_exchange_n(&guards_forks, true, __ATOMIC_SEQ_CST))
            __register_atfork(lock_setup, unlock_setup, start_child, NULL);
        lock_setup();
        if (state == STATE_UNREAD) {
            read_caps();
            __atomic_store_n(&state, cap_count > 0 ? STATE_CAPPED : STATE_FREE, __ATOMIC_RELEASE);
        }
        unlock_setup();
    }
    return state == STATE_CAPPED;
}

/* A ledger that cannot be had must neither stop the program nor free it. */
static bool join(struct cap *cap)
{
    int code =
        cap->ledger.file ? 0 : ledger_join(&cap->ledger, cap->terms.ledger, cap->terms.roams);

    joined = true;
    if (code == 0)
        return true;
    say("warning: cannot use %s: %s. So this process counts only its own GPU memory against %s.",
        cap->terms.ledger,
        code == EUSERS   ? "too many processes share it"
        : code == EPROTO ? "it is not a ledger of this release"
                         : strerror(code),
        cap->terms.name);
    return ledger_join_alone(&cap->ledger) == 0;
}

static bool read_uuid(CUdevice device, char text[LEDGER_UUID_SIZE])
{
    CUuuid uuid;

    if (driver.cuDeviceGetUuid_v2(&uuid, device) != CUDA_SUCCESS &&
        driver.cuDeviceGetUuid(&uuid, device) != CUDA_SUCCESS)
        return false;
    for (size_t i = 0; i < sizeof(uuid.bytes); i++)
        text += snprintf(text, sizeof("-ff"), i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x",
                         (unsigned char)uuid.bytes[i]);
    return true;
}

static bool find_columns(struct account *account)
{
    for (size_t i = 0; i < cap_count; i++) {
        struct cap *cap = &caps[i];

        account->in[i] = (struct cap_column){
            &cap->ledger, join(cap) ? ledger_column(&cap->ledger, account->uuid) : -1,
            terms_bytes(&cap->terms, account->uuid)};
        if (account->in[i].column < 0)
            return false;
    }
    return true;
}

bool accounts_open(CUdevice device)
{
    struct account *account = device >= 0 && device < MAX_DEVICES ? &accounts[device] : NULL;
    char uuid[LEDGER_UUID_SIZE];

    if (account && __atomic_load_n(&account->open, __ATOMIC_ACQUIRE))
        return true;
    if (!account || !read_uuid(device, uuid))
        return false;
    lock_setup();
    if (!account->open) {
        memcpy(account->uuid, uuid, strlen(uuid) + 1);
        __atomic_store_n(&account->open, find_columns(account), __ATOMIC_RELEASE);
    }
    unlock_setup();
    return account->open;
}

const char *accounts_uuid(CUdevice device)
{
    return accounts[device].uuid;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `in_cap` is declared
#define each_stake(in_cap, device)                                                                 \
    for (const struct cap_column *in_cap = accounts[device].in;                                    \
         in_cap < accounts[device].in + cap_count; in_cap++)
// NOLINTEND(bugprone-macro-parentheses)

bool accounts_reserve(CUdevice device, uint64_t bytes)
{
    each_stake (in_cap, device) {
        if (!ledger_reserve(in_cap->ledger, in_cap->column, bytes, in_cap->limit)) {
            for (const struct cap_column *done = accounts[device].in; done < in_cap; done++)
                ledger_release(done->ledger, done->column, bytes);
            return false;
        }
    }
    return true;
}

void accounts_impose(CUdevice device, uint64_t bytes)
{
    each_stake (in_cap, device)
        ledger_impose(in_cap->ledger, in_cap->column, bytes);
}

void accounts_release(CUdevice device, uint64_t bytes)
{
    each_stake (in_cap, device)
        ledger_release(in_cap->ledger, in_cap->column, bytes);
}

void accounts_note_grant(CUdevice device)
{
    each_stake (in_cap, device)
        ledger_note_grant(in_cap->ledger, in_cap->column);
}

uint64_t accounts_own(CUdevice device)
{
    return ledger_own(accounts[device].in[0].ledger, accounts[device].in[0].column);
}

uint64_t accounts_limit(CUdevice device)
{
    uint64_t limit = UINT64_MAX;

    each_stake (in_cap, device)
        limit = MIN(limit, in_cap->limit);
    return limit;
}

/* Of equals the outermost, since raising an inner one would not help. */
static const struct cap_column *tightest(CUdevice device, uint64_t *used)
{
    const struct cap_column *found = accounts[device].in;

    *used = ledger_total(found->ledger, found->column);
    for (const struct cap_column *in_cap = found + 1; in_cap < accounts[device].in + cap_count;
         in_cap++) {
        uint64_t total = ledger_total(in_cap->ledger, in_cap->column);

        if (rise(total, in_cap->limit) < rise(*used, found->limit)) {
            found = in_cap;
            *used = total;
        }
    }
    return found;
}

uint64_t accounts_room(CUdevice device)
{
    uint64_t used, limit = tightest(device, &used)->limit;

    return rise(used, limit);
}

/* Once only: frameworks probe for room, and try again after emptying their caches. */
CUresult accounts_refuse(CUdevice device, uint64_t bytes)
{
    static bool explained;
    uint64_t used;
    const struct cap_column *in_cap = tightest(device, &used);
    const struct cap_terms *terms = &caps[in_cap - accounts[device].in].terms;

    ledger_note_refusal(in_cap->ledger, in_cap->column, bytes);
    if (__atomic_exchange_n(&explained, true, __ATOMIC_SEQ_CST))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (in_cap->limit == 0)
        say("out of GPU memory: CUDA device %d (GPU-%s) is no part of %s. %s", device,
            accounts[device].uuid, terms->name, terms->advice);
    else
        say("out of GPU memory: %s more on CUDA device %d would pass %s (%s, with %s in use). %s",
            say_bytes(bytes).text, device, terms->name, say_bytes(in_cap->limit).text,
            say_bytes(used).text, terms->advice);
    return CUDA_ERROR_OUT_OF_MEMORY;
}
