#include "solver/columns.h"

/* Columns alone keep their vectors in the cache for longer, so a multivector must save this much.
 */
static const double LEAST_SAVING = 1.15;

enum { NEVER = PK_WIDTH + 1 };

/* Make the operators' forms, and count the columns from which they pay. Every rank has the same. */
static int make_forms(pk_context *context, pk_workspace *work)
{
    const pk_krylov *one = &work->krylov;
    const pk_operator *A = work->system.A, *M = work->system.M ? work->system.M : A;
    bool is_too_long = PK_WIDTH * A->rows > INT32_MAX / 4; /* to number its entries and ghosts */
    double unfit[2] = {is_too_long || !one->A->on_multivectors};
    pk_add_ranks(context, unfit, 1);
    if (unfit[0] > 0)
        return NEVER;

    pk_krylov *wide = &work->wide.krylov;
    *wide = (pk_krylov){.inverse_diagonal = one->inverse_diagonal, .width = PK_WIDTH};
    wide->A = pk_on_multivectors(context, &work->wide.forms, one->A);
    wide->M = pk_on_multivectors(context, &work->wide.forms, one->M);
    enum { TOGETHER, ALONE, PREFERRED, CALLS_USER, TOTALS };
    double total[TOTALS + 1] = {
        pk_ok(context) ? (double)pk_step_bytes(context, work->method, wide) : 0,
        (double)pk_step_bytes(context, work->method, one),
        A->prefers_multivectors || M->prefers_multivectors, pk_calls_user(one)};
    pk_add_ranks(context, total, TOTALS);
    if (total[PREFERRED] > 0)
        return 2;
    double ratio = LEAST_SAVING * total[TOGETHER] / total[ALONE];
    return ratio < PK_WIDTH && total[CALLS_USER] == 0 ? (int)pk_max(2, (int64_t)ratio + 1) : NEVER;
}

bool pk_prepare_multivectors(pk_context *context, pk_workspace *work, int columns)
{
    pk_multivectors *wide = &work->wide;
    pk_space space = {context, work->system.A->type, PK_WIDTH * work->system.A->rows};
    int vectors = work->method->carried + 1;
    if (!work->method->is_cg || columns < work->fewest_columns)
        return false;
    if (!wide->forms.parts) {
        int fewest = make_forms(context, work);
        for (int v = 0; columns >= fewest && v <= vectors; v++)
            *(v < vectors ? &wide->krylov.vector[v] : &wide->best) =
                pk_forms_keep_block(context, &wide->forms, pk_vector_alloc(space));
        if (columns >= fewest && work->krylov.z)
            wide->krylov.z = pk_forms_keep_block(context, &wide->forms, pk_vector_alloc(space));
        if (pk_agree(context))
            work->fewest_columns = fewest;
        if (context->failed || columns < fewest) {
            pk_forms_free(&wide->forms, work->backend);
            return false;
        }
    }
    for (int v = 0; v < vectors; v++)
        pk_vector_zero(space, wide->krylov.vector[v]);
    pk_vector_zero(space, wide->krylov.z);
    return true;
}
