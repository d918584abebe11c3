/* Teams from POSIX threads. Each calling thread has a pool of its own, which ends with it. */
#define _GNU_SOURCE
#include "core/gate.h"
#include "core/team.h"
#include "cpu/cpu.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

typedef struct pool pool;

typedef struct {
    pk_gate start;
    pool *pool;
    pthread_t thread;
    int index;
} worker;

struct pool {
    pk_gate done;
    pk_work *work; /* NULL ends the workers */
    void *argument;
    int size;
    atomic_int unfinished;
    int worker_count;
    bool busy;
    worker *workers[PK_MAX_THREADS];
};

static pthread_key_t pool_key;
static pthread_once_t pool_key_once = PTHREAD_ONCE_INIT;
static bool has_pool_key;

#ifdef __linux__
static cpu_set_t kept_cpus; /* empty, unless they were kept */
#endif

void pk_threads_keep_cpus(void)
{
#ifdef __linux__
    sched_getaffinity(0, sizeof kept_cpus, &kept_cpus);
#endif
}

static void *run_worker(void *argument)
{
#ifdef __linux__
    if (CPU_COUNT(&kept_cpus) > 0)
        sched_setaffinity(0, sizeof kept_cpus, &kept_cpus);
#endif
    worker *self = argument;
    pool *pool = self->pool;
    for (unsigned round = 0;; round++) {
        pk_gate_wait(&self->start, round);
        if (!pool->work)
            return NULL;
        pool->work(pool->argument, self->index, pool->size);
        if (--pool->unfinished == 0)
            pk_gate_open(&pool->done);
    }
}

static void destroy_pool(void *argument)
{
    pool *pool = argument;
    pool->work = NULL;
    for (int k = 0; k < pool->worker_count; k++) {
        pk_gate_open(&pool->workers[k]->start);
        pthread_join(pool->workers[k]->thread, NULL);
    }
    for (int k = 0; k < pool->worker_count; k++) {
        pk_gate_destroy(&pool->workers[k]->start);
        free(pool->workers[k]);
    }
    pk_gate_destroy(&pool->done);
    free(pool);
}

/* A forked child has none of the workers. */
static void forget_pool(void)
{
    pthread_setspecific(pool_key, NULL);
}

static void create_pool_key(void)
{
    has_pool_key =
        !pthread_key_create(&pool_key, destroy_pool) && !pthread_atfork(NULL, NULL, forget_pool);
}

static void *alloc_aligned(size_t size)
{
    void *block;
    return posix_memalign(&block, 64, size) ? NULL : block;
}

static pool *own_pool(void)
{
    pthread_once(&pool_key_once, create_pool_key);
    pool *own = has_pool_key ? pthread_getspecific(pool_key) : NULL;
    if (own || !has_pool_key)
        return own;
    own = alloc_aligned(sizeof *own);
    if (!own)
        return NULL;
    *own = (pool){.worker_count = 0};
    pk_gate_init(&own->done);
    if (pthread_setspecific(pool_key, own) == 0)
        return own;
    destroy_pool(own);
    return NULL;
}

/* Workers block signals, which are the calling thread's to handle. */
static bool start_worker(pool *pool)
{
    worker *added = alloc_aligned(sizeof *added);
    if (!added)
        return false;
    *added = (worker){.pool = pool, .index = pool->worker_count + 1};
    pk_gate_init(&added->start);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&added->thread, NULL, run_worker, added) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) {
        pool->workers[pool->worker_count++] = added;
    } else {
        pk_gate_destroy(&added->start);
        free(added);
    }
    return started;
}

void pk_threads_launch(int threads, pk_work *work, void *argument)
{
    pool *pool = own_pool();
    while (pool && !pool->busy && pool->worker_count < threads - 1 && start_worker(pool))
        continue;
    if (!pool || pool->busy || pool->worker_count == 0) {
        work(argument, 0, 1);
        return;
    }
    int size = (int)pk_min(threads, pool->worker_count + 1);
    unsigned round = pool->done.round;
    pool->busy = true;
    pool->work = work;
    pool->argument = argument;
    pool->size = size;
    pool->unfinished = size - 1;
    for (int k = 0; k < size - 1; k++)
        pk_gate_open(&pool->workers[k]->start);
    work(argument, 0, size);
    pk_gate_wait(&pool->done, round);
    pool->busy = false;
}
