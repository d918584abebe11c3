#include "core/gate.h"

#include <sched.h>

enum { SPINS = 64, YIELDS = 200 }; /* a microsecond or two, and a few hundred */

void pk_gate_init(pk_gate *gate)
{
    atomic_init(&gate->round, 0);
    atomic_init(&gate->sleepers, 0);
    pthread_mutex_init(&gate->mutex, NULL);
    pthread_cond_init(&gate->wake, NULL);
}

void pk_gate_destroy(pk_gate *gate)
{
    pthread_cond_destroy(&gate->wake);
    pthread_mutex_destroy(&gate->mutex);
}

void pk_gate_open(pk_gate *gate)
{
    gate->round++;
    if (gate->sleepers) {
        pthread_mutex_lock(&gate->mutex);
        pthread_cond_broadcast(&gate->wake);
        pthread_mutex_unlock(&gate->mutex);
    }
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* A thread that waits long is waiting for one that has lost its core. Yielding lets that one run if
 * it shares ours, and sleeping offers ours if it does not. */
void pk_gate_wait(pk_gate *gate, unsigned round)
{
    for (int yield = 0; yield < YIELDS; yield++) {
        for (int spin = 0; spin < SPINS; spin++) {
            if (atomic_load_explicit(&gate->round, memory_order_acquire) != round)
                return;
            relax();
        }
        sched_yield();
    }
    pthread_mutex_lock(&gate->mutex);
    gate->sleepers++;
    while (gate->round == round)
        pthread_cond_wait(&gate->wake, &gate->mutex);
    gate->sleepers--;
    pthread_mutex_unlock(&gate->mutex);
}
