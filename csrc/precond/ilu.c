/* Incomplete LU. Each part of the rows is factored, and solved with, by itself. */
#include "core/memory.h"
#include "core/multivector.h"
#include "precond/elimination.h"
#include "precond/fill.h"
#include "precond/precond.h"
#include "sparse/rows.h"

enum { FEWEST_PART_ROWS = 4096 };

typedef struct {
    pk_operator op;
    int count;
    pk_ilu_part parts[];
} ilu;

typedef struct {
    ilu *M;
    const pk_csr *A, *pattern;
} factoring;

static void factor(pk_team *team, void *argument)
{
    const factoring *task = argument;
    ilu *M = task->M;
    for (int p = team->index; p < M->count; p += team->size)
        M->parts[p] =
            pk_eliminate(team, task->A, task->pattern, pk_part_rows(M->op.rows, M->count, p));
    pk_team_await_others(team);
}

/* On vectors, or on multivectors `width` wide. */
static void solve(const ilu *M, pk_team *team, int width, const void *x, void *y)
{
    pk_type type = M->op.type, real = pk_real_type(type);
    for (int p = team->index; p < M->count; p += team->size)
        for (int c = 0; c < width; c++) {
            int64_t first = M->parts[p].rows.begin * width * (pk_is_complex(type) ? 2 : 1) + c;
            pk_kernels_of(team, type)
                ->incomplete(&M->parts[p].F, width, pk_at(real, x, first), pk_at(real, y, first));
        }
}

static void apply(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    solve((const ilu *)op, team, 1, x, y);
}

static void apply_to_multivectors(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    solve(pk_plain_of(op), team, PK_WIDTH, x, y);
}

static const pk_operator *on_multivectors(const pk_operator *op, pk_context *context,
                                          pk_multi_forms *forms)
{
    return pk_view_on_multivectors(context, forms, op, apply_to_multivectors);
}

static void destroy(pk_operator *op)
{
    ilu *M = (ilu *)op;
    for (int p = 0; p < M->count; p++)
        pk_ilu_part_free(&M->parts[p]);
    pk_free(M);
}

static int64_t bytes_of(const pk_triangle *T)
{
    return pk_csr_bytes(&T->rest) + T->count * T->rest.rows * pk_sizeof(T->rest.type);
}

static void summarise(ilu *M, int fill, pk_precond *out)
{
    int64_t entries = 0;
    double shift = 0;
    M->op.bytes = 3 * M->op.rows * pk_sizeof(M->op.type);
    for (const pk_ilu_part *part = M->parts; part < M->parts + M->count; part++) {
        M->op.bytes += bytes_of(&part->F.L) + bytes_of(&part->F.U);
        entries += part->entries;
        shift = fmax(shift, part->shift);
    }
    pk_summarise_incomplete(out, fill, entries, M->count, shift);
}

/* Each rank factors its own block, in the caller's order and from the caller's own entries. */
static void build(pk_context *context, pk_operator *A, const pk_precond_options *options,
                  pk_precond *out)
{
    pk_rows rows = A->local_rows(A, context);
    int count = pk_part_count(context, A->rows, FEWEST_PART_ROWS), fill = options->fill;
    pk_csr filled = {0};
    if (fill > 0 && pk_ok(context))
        filled = pk_fill_pattern(context, &rows.csr, count, fill, true);
    ilu *M = pk_alloc_zeros(context, 1, (int64_t)(sizeof *M + (size_t)count * sizeof *M->parts));
    if (M) {
        M->op = (pk_operator){.type = A->type,
                              .rows = A->rows,
                              .cols = A->rows,
                              .name = "ilu",
                              .apply = apply,
                              .on_multivectors = on_multivectors,
                              .destroy = destroy};
        M->count = count;
        pk_run_on_host(context, count, factor,
                       &(factoring){M, &rows.csr, fill > 0 ? &filled : &rows.csr});
        if (pk_ok(context))
            summarise(M, fill, out);
        out->op = pk_operator_if_ok(context, &M->op);
    }
    pk_csr_free(&filled);
    pk_rows_free(&rows);
}

/* It cuts the iterations by a constant factor, which convection does not spoil. */
static pk_cost estimate(pk_context *context, const pk_operator *A, const pk_cost_query *query,
                        pk_precond_cache **cache)
{
    const double SETUP = 30,
                 STEP = 3.6; /* in iterations of CG with Jacobi; a step applies A and M twice */
    const double STEPS = 4;  /* of BiCGStab for 8 digits, times sqrt(eigenvalue) */
    const pk_model *model = query->model;
    (void)context, (void)A, (void)cache;
    if (model->entries == 0)
        return PK_NEVER;
    return (pk_cost){.setup = pk_seconds_to_start(model) + SETUP * model->product,
                     .iteration = STEP * model->product,
                     .iterations = PK_BOUNDED * STEPS / sqrt(query->survey->eigenvalue)};
}

const pk_precond_kind pk_ilu_kind = {.name = "ilu",
                                     .needs = PK_NEEDS_ENTRIES | PK_NEEDS_HOST,
                                     .suits = PK_UNSYMMETRIC,
                                     .is_general = true,
                                     .tunes = true,
                                     .build = build,
                                     .estimate = estimate};
