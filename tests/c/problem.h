/* Hermitian positive definite systems whose answers are known. */
#ifndef PROBLEM_H
#define PROBLEM_H

#include "sparse/csr.h"

/* Enough rows for several threads, and no multiple of a vector's width. */
enum { ROWS = 40009, ROW_LIMIT = 5 };

typedef enum { BANDED, SCATTERED } pattern;

/* The values have room for any type. */
typedef struct {
    pk_raw_csr A;
    int64_t offsets[ROWS + 1];
    int32_t columns[ROWS * ROW_LIMIT];
    pk_number values[ROWS * ROW_LIMIT], b[ROWS];
} problem;

void problem_fill(problem *system, pk_type type, pattern shape);

/* The largest distance of an entry of x from the answer; infinity if one is not finite. */
double problem_error(const problem *system, const void *x);

#endif
