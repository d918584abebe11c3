/* Textbook CG on MKL's inspector-executor product and its BLAS. */
#include <mkl.h>
#include <string.h>

static const struct matrix_descr GENERAL = {.type = SPARSE_MATRIX_TYPE_GENERAL};

/* Borrows the arrays. Returns NULL on failure. */
sparse_matrix_t prepare(int n, int *offsets, int *columns, double *values)
{
    sparse_matrix_t A = NULL;
    if (mkl_sparse_d_create_csr(&A, SPARSE_INDEX_BASE_ZERO, n, n, offsets, offsets + 1, columns,
                                values) ||
        mkl_sparse_set_mv_hint(A, SPARSE_OPERATION_NON_TRANSPOSE, GENERAL, 100000) ||
        mkl_sparse_optimize(A))
        return NULL;
    return A;
}

/* `work` holds four vectors, and x is the first. Returns the iterations made. */
int iterate(sparse_matrix_t A, int n, const double *b, double *work, int iterations)
{
    double *x = work, *r = x + n, *p = r + n, *q = p + n;
    memset(x, 0, (size_t)n * sizeof *x);
    cblas_dcopy(n, b, 1, r, 1);
    cblas_dcopy(n, b, 1, p, 1);
    double rho = cblas_ddot(n, r, 1, r, 1);
    int made = 0;
    for (; made < iterations && rho > 0; made++) {
        if (mkl_sparse_d_mv(SPARSE_OPERATION_NON_TRANSPOSE, 1, A, GENERAL, p, 0, q))
            break;
        double alpha = rho / cblas_ddot(n, p, 1, q, 1), previous = rho;
        cblas_daxpy(n, alpha, p, 1, x, 1);
        cblas_daxpy(n, -alpha, q, 1, r, 1);
        rho = cblas_ddot(n, r, 1, r, 1);
        cblas_daxpby(n, 1, r, 1, rho / previous, p, 1);
    }
    return made;
}
