/* A start for a solve, from the projection on the solutions before it (Fischer, 1998). */
#ifndef PK_GUESS_H
#define PK_GUESS_H

#include "core/vector.h"
#include "solver/solver.h"

enum { PK_MOST_SOLUTIONS = 8 };

/* It starts zeroed. All but the vectors are equal on all ranks. */
typedef struct {
    /* A-orthonormal. The first k span the latest k solutions. The one after the last is a spare,
     * which holds the projection during a solve. */
    void *basis[PK_MOST_SOLUTIONS + 1];
    void *last_b;
    void *scratch; /* NULL while nothing is allocated */
    int count;
    double sign;                        /* of A */
    pk_number parts[PK_MOST_SOLUTIONS]; /* of the present x, along the basis */
    double last_b_norm;
    int64_t long_solves, pause; /* seen so far, and how many more than usual to wait for */
    int64_t cold_iterations;    /* of the latest solve from zero */
    int misses;                 /* solves in a row that gained nothing */
} pk_guesses;

/* For a request with no guess: put one in its x, if a good one is known. */
void pk_guess_start(pk_context *context, pk_guesses *self, const pk_operator *A,
                    pk_request *request);

/* Once that request is solved. */
void pk_guess_record(pk_context *context, pk_guesses *self, const pk_operator *A,
                     const pk_request *request, const pk_outcome *outcome);

/* Free the vectors, and wait longer than last time before keeping any again. */
void pk_guess_give_up(pk_guesses *self, const pk_backend *backend);

#endif
