/* cap-soak: processes and threads that fight over a cap of 1 GiB.  It prints what went wrong.
 *
 *   kills N    SIGKILL one of three at a random instant, N times
 *   stops N    the same with SIGSTOP, and the others must go on
 *   starts N   N times: start 16 at once, and kill one as it joins
 *   threads N  four threads of one process, with N rounds each
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/util.h"
#include "gpu/nvidia/cuda_memory_api.h"

#define LARGE (600 * MIB) /* only one fits */
#define SMALL (16 * MIB)  /* one for each always fits beside it */

enum { FIGHTERS = 3, STARTERS = 16, THREADS = 4, PATIENCE_S = 20 };

static struct shared {
    _Atomic pid_t holder, doomed;
    _Atomic unsigned long rounds[STARTERS], grants, refusals, over_grants;
} * shared;

static _Noreturn void give_up(const char *why)
{
    puts(why);
    exit(1);
}

/* One that is being killed may still seem to hold. */
static void fight_once(pid_t self)
{
    CUdeviceptr large, small;
    bool has_small = cuMemAlloc_v2(&small, SMALL) == CUDA_SUCCESS;

    if (cuMemAlloc_v2(&large, LARGE) == CUDA_SUCCESS) {
        pid_t doomed = shared->doomed,
              before = __atomic_exchange_n((pid_t *)&shared->holder, self, __ATOMIC_SEQ_CST);

        shared->over_grants += before != 0 && before != doomed && before != shared->doomed;
        if (++shared->grants % 64 == 0)
            sched_yield();
        __atomic_compare_exchange_n((pid_t *)&shared->holder, &self, 0, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
        cuMemFree_v2(large);
    } else {
        shared->refusals++;
        sched_yield();
    }
    if (has_small)
        cuMemFree_v2(small);
}

static pid_t start_fighter(size_t number)
{
    pid_t pid = fork();

    if (pid < 0)
        give_up("cannot fork");
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (pid = getpid();; shared->rounds[number]++)
        fight_once(pid);
}

static void pause_us(long us)
{
    nanosleep(&(struct timespec){0, us * 1000}, NULL);
}

static long below(long bound)
{
    return random() % bound; // NOLINT(cert-msc30-c,cert-msc50-cpp): it only picks instants
}

static void await_progress(size_t number)
{
    time_t deadline = time(NULL) + PATIENCE_S;

    for (unsigned long before = shared->rounds[number]; shared->rounds[number] == before;
         pause_us(20))
        if (time(NULL) > deadline)
            give_up("a survivor hangs");
}

static void end_fighter(pid_t pid)
{
    shared->doomed = pid;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    __atomic_compare_exchange_n((pid_t *)&shared->holder, &pid, 0, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
}

static void harass(int signal, long times)
{
    pid_t pids[FIGHTERS];

    for (size_t i = 0; i < FIGHTERS; i++)
        pids[i] = start_fighter(i);
    while (times-- > 0) {
        size_t victim = (size_t)below(FIGHTERS);

        pause_us(below(500));
        if (signal == SIGKILL) {
            end_fighter(pids[victim]);
            pids[victim] = start_fighter(victim);
        } else {
            kill(pids[victim], SIGSTOP);
            waitpid(pids[victim], NULL, WUNTRACED);
        }
        await_progress((victim + 1) % FIGHTERS);
        kill(pids[victim], SIGCONT);
    }
    for (size_t i = 0; i < FIGHTERS; i++)
        end_fighter(pids[i]);
}

static void start_crowd(void)
{
    pid_t pids[STARTERS];

    for (size_t i = 0; i < STARTERS; i++)
        pids[i] = start_fighter(i);
    pause_us(below(300));
    end_fighter(pids[STARTERS - 1]);
    for (size_t i = 0; i < STARTERS - 1; i++)
        await_progress(i);
    for (size_t i = 0; i < STARTERS - 1; i++)
        end_fighter(pids[i]);
}

static void *fight_in_thread(void *rounds)
{
    static _Atomic pid_t last;
    pid_t self = ++last;

    for (long i = 0; i < *(long *)rounds; i++)
        fight_once(self);
    return NULL;
}

static void run_threads(long rounds)
{
    pthread_t threads[THREADS];

    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, fight_in_thread, &rounds);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    size_t free_bytes, total_bytes;

    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (count <= 0 || shared == MAP_FAILED)
        give_up("usage: cap-soak kills|stops|starts|threads N");
    if (strcmp(argv[1], "threads") == 0)
        run_threads(count);
    else if (strcmp(argv[1], "starts") == 0)
        while (count-- > 0)
            start_crowd();
    else
        harass(strcmp(argv[1], "kills") == 0 ? SIGKILL : SIGSTOP, count);

    cuMemGetInfo_v2(&free_bytes, &total_bytes);
    printf("%lu over-grants, %zu bytes leaked; %lu grants, %lu refusals\n", shared->over_grants,
           total_bytes - free_bytes, shared->grants, shared->refusals);
    return shared->grants == 0 || shared->refusals == 0;
}
