#include "gpu/isolation.h"

#include <pthread.h>

/* A call is given up when it has outlasted the last that ended by this long, and also by so many
 * times what the slowest of those took. */
#define STRAGGLER_US (500 * MS_US)
enum { STRAGGLER_TIMES = 3 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The lock guards all of this, and the results in each call. */
static struct {
    pthread_cond_t has_work, has_news;
    bool has_worker;
    pthread_t worker; /* any other thread has been left behind, and ends after its call */
    struct isolated_call *const *queue;
    size_t next, count;
    struct isolated_call *under_way; /* in the worker */
} shared;

static bool is_the_worker(void)
{
    return pthread_equal(pthread_self(), shared.worker);
}

/* Make one call.  The lock is held before and after, but not meanwhile. */
static void make_call(struct isolated_call *call)
{
    call->began_us = clock_now_us();
    pthread_mutex_unlock(&lock);
    call->work(call->arg);
    pthread_mutex_lock(&lock);
    call->took_us = clock_now_us() - call->began_us;
    call->is_over = true;
}

static void *worker_main(void *arg)
{
    (void)arg;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (shared.next == shared.count)
            pthread_cond_wait(&shared.has_work, &lock);

        struct isolated_call *call = shared.queue[shared.next++];
        shared.under_way = call;
        if (call->in_background)
            pthread_cond_signal(&shared.has_news);
        make_call(call);
        if (!is_the_worker())
            break;
        shared.under_way = NULL;
        if (shared.next == shared.count)
            pthread_cond_signal(&shared.has_news);
    }
    pthread_cond_signal(&shared.has_news);
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* Start a worker, in place of any that there is.  Return false if the system gives no thread. */
static bool start_worker(void)
{
    pthread_t thread;

    if (!shared.has_worker) {
        pthread_condattr_t attributes;

        pthread_condattr_init(&attributes);
        pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
        pthread_cond_init(&shared.has_work, &attributes);
        pthread_cond_init(&shared.has_news, &attributes);
        pthread_condattr_destroy(&attributes);
    }
    if (pthread_create(&thread, NULL, worker_main, NULL) != 0)
        return false;
    pthread_detach(thread);
    shared.worker = thread;
    shared.has_worker = true;
    shared.under_way = NULL;
    return true;
}

static void wait_for_news(int64_t deadline_us)
{
    struct timespec until = clock_timespec(deadline_us);

    if (deadline_us == NEVER_US)
        pthread_cond_wait(&shared.has_news, &lock);
    else
        pthread_cond_timedwait(&shared.has_news, &lock, &until);
}

/* Wait until the worker has emptied the queue, and replace it whenever a call holds it up. */
static void supervise(void)
{
    while (shared.under_way || shared.next < shared.count) {
        const struct isolated_call *call = shared.under_way;
        int64_t now_us = clock_now_us();

        if (call && !call->in_background && now_us < call->began_us + ISOLATION_PATIENCE_US)
            wait_for_news(call->began_us + ISOLATION_PATIENCE_US);
        else if (!call || !start_worker())
            wait_for_news(now_us + ISOLATION_PATIENCE_US);
    }
}

void isolated_run(struct isolated_call *const *calls, size_t count)
{
    if (count == 0)
        return;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++)
        calls[i]->is_over = false;
    if (shared.has_worker || start_worker()) {
        shared.queue = calls;
        shared.next = 0;
        shared.count = count;
        pthread_cond_signal(&shared.has_work);
        supervise();
    } else {
        for (size_t i = 0; i < count; i++)
            make_call(calls[i]);
    }
    pthread_mutex_unlock(&lock);
}

bool isolated_await(const struct isolated_call *call, int64_t deadline_us)
{
    pthread_mutex_lock(&lock);
    while (!call->is_over && clock_now_us() < deadline_us)
        wait_for_news(deadline_us);

    bool is_over = call->is_over;
    pthread_mutex_unlock(&lock);
    return is_over;
}

bool isolated_is_over(const struct isolated_call *call)
{
    return isolated_await(call, 0);
}

/* Return when to give up the calls that are not over: at once if all are, and never if none is. */
static int64_t give_up_us(struct isolated_call *const *calls, size_t count)
{
    int64_t latest_us = 0;
    int64_t longest_us = 0;
    size_t over = 0;

    for (size_t i = 0; i < count; i++) {
        if (!calls[i]->is_over)
            continue;
        over++;
        latest_us = MAX(latest_us, calls[i]->began_us + calls[i]->took_us);
        longest_us = MAX(longest_us, calls[i]->took_us);
    }
    if (over == count)
        return 0;
    if (over == 0)
        return NEVER_US;
    return latest_us + MAX(STRAGGLER_US, STRAGGLER_TIMES * longest_us);
}

void isolated_await_most(struct isolated_call *const *calls, size_t count)
{
    pthread_mutex_lock(&lock);
    while (clock_now_us() < give_up_us(calls, count))
        wait_for_news(give_up_us(calls, count));
    pthread_mutex_unlock(&lock);
}
