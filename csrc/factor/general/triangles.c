/* L and U as plain sparse matrices. With its rows and columns in the pivots' order, R A C = L U,
 * so A = (R^-1 L R) (R^-1 U C^-1). */
#include "factor/general/general.h"

#include "core/memory.h"
#include "factor/general/numbers.h"
#include "sparse/builder.h"

/* One side, as it is listed: row k has column k of L, or row k of U. */
typedef struct {
    const pk_general *factor;
    int side;
    const int32_t *steps;
    double *const *scale; /* of each side, by steps */
    pk_csr out;
    int64_t count;
} listing;

static void add(listing *list, int64_t k, int64_t other, pk_number value)
{
    double own = list->scale[PK_ROWS][k];
    if (pk_size_of(value) > 0) {
        value = pk_scaled(value, 1 / list->scale[list->side][other]);
        pk_set(list->out.type, (void *)list->out.values, list->count,
               pk_scaled(value, list->side == PK_ROWS ? own : 1 / own));
        ((int32_t *)list->out.columns)[list->count++] = (int32_t)other;
    }
    ((int64_t *)list->out.offsets)[k + 1] = list->count;
}

static void list_thin(listing *list)
{
    const pk_thin *thin = &list->factor->thin;
    const pk_csr *M = &thin->sides[list->side];
    for (int64_t k = 0; k < thin->count; k++) {
        pk_number pivot = list->side == PK_ROWS ? (pk_number){1, 0}
                                                : pk_reciprocal(pk_get(M->type, thin->inverses, k));
        add(list, k, k, pivot);
        for (int64_t at = M->offsets[k]; at < M->offsets[k + 1]; at++)
            add(list, k, list->steps[M->columns[at]],
                pk_product(pivot, pk_get(M->type, M->values, at)));
    }
}

static void list_supernode(listing *list, const pk_supernode *node)
{
    const pk_factor *core = list->factor->core;
    pk_supernode_block block = pk_side_of(core, list->side, node, 0, node->height);
    int64_t thin = list->factor->thin.count, first = thin + node->first;
    for (int64_t c = 0; c < node->width; c++)
        for (int64_t r = c; r < node->height; r++) {
            pk_number value = pk_get(core->type, block.values, r * node->width + c);
            int64_t other = r < node->width
                                ? first + r
                                : list->steps[thin + core->analysis->order[block.rows[r]]];
            add(list, first + c, other, r == c ? pk_reciprocal(value) : value);
        }
}

/* L, or U^T, with sorted rows. */
static pk_csr lower_triangle(pk_context *context, listing list)
{
    const pk_general *factor = list.factor;
    const pk_analysis *analysis = factor->arrangement->analysis;
    int64_t n = factor->arrangement->n, thin = factor->thin.count;
    int64_t most = (thin ? thin + pk_csr_entries(&factor->thin.sides[list.side]) : 0) +
                   (factor->core ? analysis->stored : 0);
    list.out =
        (pk_csr){factor->type, n, n, .offsets = pk_alloc_zeros(context, n + 1, sizeof(int64_t))};
    list.out.columns = pk_alloc(context, most, sizeof(int32_t));
    list.out.values = pk_alloc(context, most, pk_sizeof(factor->type));
    if (pk_ok(context))
        list_thin(&list);
    for (int32_t s = 0; factor->core && s < analysis->count && pk_poll(context); s++)
        list_supernode(&list, &analysis->supernodes[s]);
    pk_csr lower = pk_ok(context) ? pk_csr_transpose(context, &list.out) : (pk_csr){0};
    pk_csr_free(&list.out);
    return lower;
}

static pk_triangles triangles_of(pk_context *context, const pk_general *factor)
{
    const pk_arrangement *arrangement = factor->arrangement;
    pk_triangles out = {0};
    int32_t *steps[2];
    double *scale[2];
    for (int side = 0; side < 2; side++) {
        steps[side] = pk_general_steps(context, factor, side);
        scale[side] = pk_alloc(context, arrangement->n, sizeof(double));
        out.place[side] = pk_alloc(context, arrangement->n, sizeof(int32_t));
        for (int64_t k = 0; out.place[side] && k < arrangement->n; k++) {
            out.place[side][arrangement->order[side][k]] = steps[side][k];
            scale[side][steps[side][k]] = arrangement->scale[side][k];
        }
    }
    pk_csr W = lower_triangle(context, (listing){factor, 1, steps[1], .scale = scale});
    if (pk_ok(context))
        out.U = pk_csr_transpose(context, &W);
    pk_csr_free(&W);
    out.L = lower_triangle(context, (listing){factor, 0, steps[0], .scale = scale});
    for (int side = 0; side < 2; side++) {
        pk_free(steps[side]);
        pk_free(scale[side]);
    }
    if (pk_ok(context))
        return out;
    pk_csr_free(&out.L);
    pk_csr_free(&out.U);
    pk_free(out.place[0]);
    pk_free(out.place[1]);
    return (pk_triangles){0};
}

/* A factor with replaced pivots is that of another matrix, which only refinement makes good. */
pk_triangles pk_general_triangles(pk_context *context, const pk_general *factor)
{
    if (!factor->core || !factor->core->is_altered)
        return triangles_of(context, factor);
    pk_general other = pk_general_repivoted(context, factor);
    pk_triangles out = pk_ok(context) ? triangles_of(context, &other) : (pk_triangles){0};
    pk_thin_free(&other.thin);
    return out;
}
