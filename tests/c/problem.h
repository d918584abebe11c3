/* Hermitian positive definite systems whose answers are known. */
#ifndef PROBLEM_H
#define PROBLEM_H

#include "sparse/csr.h"

typedef struct {
    const char *name;
    int64_t nodes;
    int size; /* unknowns in a node */
    enum { STENCIL, BANDED, SCATTERED, LAPLACIAN } links;
    const char *layout; /* that it is tuned to, if it is real */
} pattern;

typedef struct {
    pattern shape;
    pk_raw_csr A; /* with 8-byte offsets and 4-byte columns */
    void *b;
} problem;

problem problem_create(pk_type type, pattern shape);
void problem_destroy(problem *system);

/* Zeroed, or else the program ends. */
void *allocate(int64_t count, int64_t size);

/* The tolerance to ask for. */
double problem_rtol(const problem *system);

/* Is x the answer, times `factor`? */
bool problem_is_solved(const problem *system, const void *x, double factor);

#endif
