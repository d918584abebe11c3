/* A counter that threads wait on. */
#ifndef PK_GATE_H
#define PK_GATE_H

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    _Alignas(64) atomic_uint round; /* waiters spin on this, so it starts a cache line */
    atomic_int sleepers;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
} pk_gate;

void pk_gate_init(pk_gate *gate);
void pk_gate_destroy(pk_gate *gate);

/* Start the next round. What this thread has written is then visible to the waiters. */
void pk_gate_open(pk_gate *gate);

/* Return once the gate is past this round. */
void pk_gate_wait(pk_gate *gate, unsigned round);

#endif
