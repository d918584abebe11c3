/* The vectors of a method, in the order of A's tuned form. */
#ifndef PK_WORKSPACE_H
#define PK_WORKSPACE_H

#include "core/multivector.h"
#include "krylov/method.h"
#include "solver/solver.h"
#include "sparse/hidden.h"

/* The same for PK_WIDTH columns. `forms` owns all the rest. */
typedef struct {
    pk_multi_forms forms;
    pk_krylov krylov;
    void *best; /* one column after another */
} pk_multivectors;

typedef struct {
    pk_system system;
    const pk_backend *backend;
    const pk_krylov_method *method;
    double bytes_per_rank; /* of an untuned iteration, in the mean */

    pk_vectors vectors; /* which owns the method's, and the next two */
    pk_krylov krylov;
    const int32_t *order; /* as in pk_form */
    bool is_tuned;
    void *best; /* the method's x when its residual was least */
    void *scratch;
    void *permuted_diagonal;
    pk_operator *permuted_M;

    const void *row_scales; /* the inverse diagonal, or else these; or NULL */
    void *probed_scales;
    bool is_probed, knows_hidden;
    pk_hidden hidden;
    double inverse_norm; /* as in inverse_norm.h; 0 until it is known */

    pk_multivectors wide; /* made by the first solve that gains from them */
    int fewest_columns;   /* with which one does; 0 until that is known */
} pk_workspace;

pk_workspace *pk_workspace_create(pk_context *context, const pk_system *system,
                                  const pk_krylov_method *method, int restart);

/* Move to A's tuned form. If it `is_running`, the vectors are taken along. */
void pk_workspace_tune(pk_context *context, pk_workspace *work, bool is_running, bool has_best);

void pk_workspace_destroy(pk_workspace *work);

/* permuted.c: M in another order. */
pk_operator *pk_permuted(pk_context *context, const pk_operator *M, const int32_t *order);

#endif
