/* Solve Poisson's equation on a square grid, for a known answer. This is valid C99 and C++. */
#include <pykernels.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 200, N = SIDE * SIDE };

static int32_t indptr[N + 1], indices[5 * N];
static double data[5 * N], expected[N], b[N], x[N];

static void assemble(void)
{
    int32_t count = 0;
    for (int32_t i = 0; i < N; indptr[++i] = count) {
        int32_t columns[] = {i - SIDE, i % SIDE ? i - 1 : -1, i, (i + 1) % SIDE ? i + 1 : -1,
                             i + SIDE};
        for (int k = 0; k < 5; k++)
            if (0 <= columns[k] && columns[k] < N) {
                indices[count] = columns[k];
                data[count++] = columns[k] == i ? 4 : -1;
            }
        expected[i] = i % 7;
    }
}

static void check(pk_status status)
{
    if (status != PK_OK) {
        fprintf(stderr, "%s\n", pk_message());
        exit(1);
    }
}

int main(void)
{
    pk_matrix *A;
    pk_solver *solver;
    pk_result result;
    memset(&result, 0, sizeof result);
    result.size = sizeof result;

    assemble();
    check(pk_matrix_from_csr(&A, PK_FLOAT64, N, N, sizeof *indices, indptr, indices, data, NULL));
    check(pk_spmv(A, expected, b, NULL));
    check(pk_solver_create(&solver, A, NULL));
    check(pk_solver_solve(solver, 1, b, x, NULL, &result));

    double minus_one = -1, squares;
    check(pk_axpy(PK_FLOAT64, N, &minus_one, expected, x, NULL));
    check(pk_dot(PK_FLOAT64, N, x, x, &squares, NULL));
    printf("converged in %d iterations, with %s; mean square error %.0e\n", (int)result.iterations,
           result.preconditioner, squares / N);

    pk_solver_destroy(solver);
    pk_matrix_destroy(A);
    return squares / N < 1e-8 ? 0 : 1;
}
