#include "cpu/openmp.h"

#include "core/team.h"

#include <omp.h>
#include <pthread.h>

static int runtime_default;

/* The runtime keeps a limit and a pool for each thread that calls it. */
static _Thread_local int applied_setting;
static _Thread_local int pool_size;

/* A forked child has none of the pool's threads, and libgomp would wait for them for ever. */
static void stop_pool(void)
{
#if !defined(KMP_VERSION_MAJOR) && (__GNUC__ >= 9 || defined(__clang__))
    omp_pause_resource_all(omp_pause_soft);
#endif
    pool_size = 0;
}

void pk_openmp_init(void)
{
    runtime_default = omp_get_max_threads();
    pthread_atfork(stop_pool, NULL, NULL);
}

int pk_openmp_threads(int setting, bool force)
{
    if (setting == 0)
        return omp_get_max_threads();
    bool limited_already = !applied_setting && omp_get_max_threads() != runtime_default;
    if (force || (setting != applied_setting && !limited_already))
        omp_set_num_threads(setting);
    applied_setting = setting;
    return omp_get_max_threads();
}

static void *idle(void *argument)
{
    return argument;
}

/* The runtime ends the process if it cannot start a thread, so see first how many would start. */
static int count_startable_threads(int wanted)
{
    pthread_t trial[PK_MAX_THREADS];
    int started = 0;
    while (started < wanted && pthread_create(&trial[started], NULL, idle, NULL) == 0)
        started++;
    for (int k = 0; k < started; k++)
        pthread_join(trial[k], NULL);
    return started;
}

void pk_openmp_launch(int threads, pk_work *work, void *argument)
{
    if (threads - 1 > pool_size)
        threads = 1 + pool_size + count_startable_threads(threads - 1 - pool_size);
    pool_size = threads - 1;
#pragma omp parallel num_threads(threads)
    work(argument, omp_get_thread_num(), omp_get_num_threads());
}
