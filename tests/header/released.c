/* What a program compiled against a released pykernels.h relies on. Lines are added, never changed.
 * The layouts are those of 64-bit systems. A struct of options may grow at its end, where it has no
 * padding, so that its size tells its release. */
#include <pykernels.h>

#define HOLDS(condition) _Static_assert(condition, #condition)
#define FIELD(type, name, offset, kind)                                                            \
    HOLDS(offsetof(type, name) == (offset) && _Generic(((type *)0)->name, kind : 1, default : 0))

HOLDS(PK_FLOAT32 == 0 && PK_FLOAT64 == 1 && PK_COMPLEX64 == 2 && PK_COMPLEX128 == 3);
HOLDS(PK_OK == 0 && PK_NO_MEMORY == 1 && PK_INVALID == 2 && PK_NAN_OR_INFINITY == 3);
HOLDS(PK_NOT_DEFINITE == 4 && PK_UNAVAILABLE == 5 && PK_NOT_CONVERGED == 6);
HOLDS(PK_CONVERGED == 0 && PK_MAXITER == 1 && PK_STAGNATED == 2 && PK_STOPPED == 3);
HOLDS(PK_NOT_SYMMETRIC == 4 && PK_INDEFINITE == 5 && PK_INCONSISTENT == 6);
HOLDS(PK_BAD_PRECONDITIONER == 7 && PK_NOT_FINITE == 8);
HOLDS(PK_NULL_VECTORS == 0 && PK_NULL_CONSTANT == 1 && PK_NULL_COMPONENTS == 2);

FIELD(pk_place, size, 0, size_t);
FIELD(pk_place, backend, 8, const char *);
FIELD(pk_place, threads, 16, int64_t);

FIELD(pk_options, size, 0, size_t);
FIELD(pk_options, place, 8, const pk_place *);
FIELD(pk_options, preconditioner, 16, const char *);
FIELD(pk_options, M, 24, const pk_matrix *);
FIELD(pk_options, block_size, 32, int);
FIELD(pk_options, fill, 36, int);
FIELD(pk_options, near_nullspace, 40, const void *);
FIELD(pk_options, near_nullity, 48, int);
FIELD(pk_options, null_kind, 52, pk_null_kind);
FIELD(pk_options, null_vectors, 56, const void *);
FIELD(pk_options, nullity, 64, int64_t);

FIELD(pk_stopping, size, 0, size_t);
FIELD(pk_stopping, rtol, 8, double);
FIELD(pk_stopping, atol, 16, double);
FIELD(pk_stopping, maxiter, 24, int64_t);
FIELD(pk_stopping, has_guess, 32, int64_t);

FIELD(pk_result, size, 0, size_t);
FIELD(pk_result, reason, 8, pk_reason);
FIELD(pk_result, is_doubtful, 12, int);
FIELD(pk_result, iterations, 16, int64_t);
FIELD(pk_result, residual, 24, double);
FIELD(pk_result, scaled_residual, 32, double);
FIELD(pk_result, discarded, 40, double);
FIELD(pk_result, preconditioner, 48, const char *);
FIELD(pk_result, message, 56, char *);
HOLDS(sizeof(pk_result) == 312);

/* A declaration that differs from the header's does not compile. */
const char *pk_message(void);
pk_status pk_matrix_from_csr(pk_matrix **, pk_type, int64_t, int64_t, int, const void *,
                             const void *, const void *, const pk_place *);
pk_status pk_matrix_from_function(pk_matrix **, pk_type, int64_t,
                                  void (*)(int64_t, int64_t, const void *, void *, void *), void *,
                                  const void *);
pk_status pk_matrix_destroy(pk_matrix *);
pk_status pk_spmv(const pk_matrix *, const void *, void *, const pk_place *);
pk_status pk_axpy(pk_type, int64_t, const void *, const void *, void *, const pk_place *);
pk_status pk_dot(pk_type, int64_t, const void *, const void *, void *, const pk_place *);
pk_status pk_solver_create(pk_solver **, const pk_matrix *, const pk_options *);
pk_status pk_solver_solve(pk_solver *, int64_t, const void *, void *, const pk_stopping *,
                          pk_result *);
pk_status pk_solver_update(pk_solver *, const void *);
pk_status pk_solver_destroy(pk_solver *);
