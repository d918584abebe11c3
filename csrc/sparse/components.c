/* Each rank joins its own rows into parts. Those that reach another rank are then joined again, by
 * every rank alike, and share a slot through which their sums are added. */
#include "sparse/components.h"

#include "core/memory.h"
#include "sparse/rows.h"

#include <math.h>

typedef struct {
    pk_operator op;
    int32_t *part_of; /* each row */
    int64_t parts, slots;
    int32_t *slot_of; /* each part; -1 if it is this rank's alone */
    double *weight;   /* of each part: 1 / its rows on all ranks, or 0 if it is not null */
} projector;

/* Disjoint sets, each named by its least member. */
static int32_t *new_sets(pk_context *context, int64_t count)
{
    int32_t *parent = pk_alloc(context, count, sizeof *parent);
    for (int32_t i = 0; parent && i < count; i++)
        parent[i] = i;
    return parent;
}

static int32_t find(int32_t *parent, int64_t i)
{
    while (parent[i] != i)
        i = parent[i] = parent[parent[i]];
    return (int32_t)i;
}

static void join(int32_t *parent, int64_t i, int64_t j)
{
    int32_t one = find(parent, i), other = find(parent, j);
    parent[pk_max(one, other)] = (int32_t)pk_min(one, other);
}

/* Replace each member's parent by the number of its set. Returns how many there are. */
static int64_t number_sets(int32_t *parent, int64_t members)
{
    int32_t count = 0;
    for (int64_t i = 0; i < members; i++)
        parent[i] = parent[i] == i ? count++ : parent[parent[i]];
    return count;
}

static double size_of_entry(const pk_csr *A, int64_t k)
{
    pk_number value = pk_get(A->type, A->values, k);
    return fabs(value.re) + fabs(value.im);
}

/* A ghost that only stored zeros reach is left in a part of its own, with no rows. */
static void find_parts(pk_context *context, const pk_csr *A, projector *self)
{
    self->part_of = new_sets(context, A->cols);
    if (!self->part_of)
        return;
    for (int64_t i = 0; i < A->rows; i++)
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
            if (size_of_entry(A, k) > 0)
                join(self->part_of, i, A->columns[k]);
    self->parts = number_sets(self->part_of, A->cols);
    self->slot_of = pk_alloc(context, self->parts, sizeof *self->slot_of);
    for (int64_t part = 0; self->slot_of && part < self->parts; part++)
        self->slot_of[part] = -1;
}

/* Pairs of global part numbers that are one part, from every rank. */
static int64_t *gather_links(pk_context *context, const pk_rows *A, const projector *self,
                             int64_t first, int64_t *count)
{
    int64_t own = A->own.count, ghosts = pk_ghost_count(A), used = 0;
    int64_t *mine = pk_alloc(context, own, sizeof *mine);
    for (int64_t i = 0; mine && i < own; i++)
        mine[i] = first + self->part_of[i];
    pk_route route = pk_route_create(context, A->own, A->ghosts, ghosts);
    int64_t *theirs = pk_route_extend(context, &route, mine, own, sizeof *mine);
    int64_t *links = pk_alloc(context, 2 * ghosts, sizeof *links);
    for (int64_t j = own; links && theirs && j < own + ghosts; j++) {
        int64_t here = first + self->part_of[j];
        if (used == 0 || links[used - 2] != here || links[used - 1] != theirs[j]) {
            links[used++] = here;
            links[used++] = theirs[j];
        }
    }
    int64_t *all = pk_gather(context, links, used, sizeof *links, count);
    pk_route_free(&route);
    pk_free(mine);
    pk_free(theirs);
    pk_free(links);
    return all;
}

static void assign_slots(pk_context *context, const pk_rows *A, projector *self)
{
    pk_share parts = pk_share_of(context, self->parts);
    int64_t ends = 0, *links = gather_links(context, A, self, parts.first, &ends);
    int64_t *linked = pk_alloc_copy(context, links, ends, sizeof *links);
    int64_t count = linked ? pk_sort_numbers(linked, ends) : 0;
    int32_t *slot = new_sets(context, count);
    if (slot && links) {
        for (int64_t k = 0; k < ends; k += 2)
            join(slot, pk_place_of_number(linked, count, links[k]),
                 pk_place_of_number(linked, count, links[k + 1]));
        self->slots = number_sets(slot, count);
        for (int64_t k = 0; k < count; k++)
            if (pk_is_own(parts, linked[k]))
                self->slot_of[linked[k] - parts.first] = slot[k];
    }
    pk_free(links);
    pk_free(linked);
    pk_free(slot);
}

/* Give each shared part the total of its slot, added in the order of the ranks. */
static void add_shared(pk_context *context, const projector *self, pk_number *sums)
{
    if (!pk_has_ranks(context))
        return;
    struct share {
        int64_t slot;
        pk_number sum;
    } *mine = pk_alloc(context, self->parts, sizeof *mine);
    int64_t count = 0, total = 0;
    for (int64_t part = 0; mine && sums && part < self->parts; part++)
        if (self->slot_of[part] >= 0)
            mine[count++] = (struct share){self->slot_of[part], sums[part]};
    struct share *all = pk_gather(context, mine, count, sizeof *mine, &total);
    pk_number *of_slot = pk_alloc_zeros(context, self->slots, sizeof *of_slot);
    for (int64_t k = 0; of_slot && k < total; k++) {
        of_slot[all[k].slot].re += all[k].sum.re;
        of_slot[all[k].slot].im += all[k].sum.im;
    }
    for (int64_t part = 0; of_slot && sums && part < self->parts; part++)
        if (self->slot_of[part] >= 0)
            sums[part] = of_slot[self->slot_of[part]];
    pk_free(mine);
    pk_free(all);
    pk_free(of_slot);
}

/* |sum a_ij| / sum |a_ij| */
static double imbalance(const pk_csr *A, int64_t i)
{
    pk_number sum = {0, 0};
    double sizes = 0;
    for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++) {
        pk_number value = pk_get(A->type, A->values, k);
        sum.re += value.re;
        sum.im += value.im;
        sizes += size_of_entry(A, k);
    }
    return sizes > 0 ? (fabs(sum.re) + fabs(sum.im)) / sizes : 0;
}

static void weigh_parts(pk_context *context, const pk_csr *A, double limit, projector *self,
                        pk_null_components *found)
{
    /* re counts a part's rows, and im those that do not sum to zero */
    pk_number *tally = pk_alloc_zeros(context, self->parts, sizeof *tally);
    for (int64_t i = 0; tally && i < A->rows; i++) {
        tally[self->part_of[i]].re++;
        tally[self->part_of[i]].im += imbalance(A, i) > limit;
    }
    add_shared(context, self, tally);
    self->weight = pk_alloc(context, self->parts, sizeof *self->weight);
    for (int64_t part = 0; self->weight && tally && part < self->parts; part++)
        self->weight[part] = tally[part].re > 0 && tally[part].im == 0 ? 1 / tally[part].re : 0;
    double count = 0;
    for (int64_t i = 0; self->weight && i < A->rows; i++)
        if (self->weight[self->part_of[i]] > 0) {
            count += self->weight[self->part_of[i]];
            found->error = fmax(found->error, imbalance(A, i));
        }
    found->count = llround(pk_sum_over_ranks(context, count));
    pk_free(tally);
}

/* On the host: a solve projects only a few times. */
static void subtract_means(const pk_operator *op, pk_context *context, const void *x, void *y)
{
    const projector *self = (const projector *)op;
    int64_t bytes = op->rows * pk_sizeof(op->type);
    void *host = pk_on_host(context) ? y : pk_alloc(context, bytes, 1);
    if (host != x)
        context->backend->download(context, host, x, bytes);
    pk_number *sums = pk_alloc_zeros(context, self->parts, sizeof *sums);
    for (int64_t i = 0; sums && i < op->rows; i++) {
        pk_number value = pk_get(op->type, host, i);
        double weight = self->weight[self->part_of[i]];
        sums[self->part_of[i]].re += weight * value.re;
        sums[self->part_of[i]].im += weight * value.im;
    }
    add_shared(context, self, sums);
    for (int64_t i = 0; sums && i < op->rows; i++) {
        pk_number value = pk_get(op->type, host, i), mean = sums[self->part_of[i]];
        pk_set(op->type, host, i, (pk_number){value.re - mean.re, value.im - mean.im});
    }
    pk_free(sums);
    if (host != y) {
        context->backend->upload(context, y, host, bytes);
        pk_free(host);
    }
}

static void destroy(pk_operator *op)
{
    projector *self = (projector *)op;
    pk_free(self->part_of);
    pk_free(self->slot_of);
    pk_free(self->weight);
    pk_free(self);
}

pk_null_components pk_find_null_components(pk_context *context, const pk_operator *A, double limit)
{
    pk_null_components found = {0};
    if (!A->local_rows)
        pk_fail(context, PK_INVALID,
                "nullspace=\"components\" needs the entries of A, which is matrix-free: give the "
                "null vectors themselves");
    projector *self = pk_alloc_zeros(context, 1, sizeof *self);
    if (!pk_agree(context) || !self || !A->local_rows) {
        pk_free(self);
        return found;
    }
    self->op = (pk_operator){.type = A->type,
                             .rows = A->rows,
                             .cols = A->rows,
                             .name = "components",
                             .multiply = subtract_means,
                             .destroy = destroy};
    pk_rows rows = A->local_rows(A, context);
    find_parts(context, &rows.csr, self);
    if (pk_agree(context) && pk_has_ranks(context))
        assign_slots(context, &rows, self);
    if (pk_agree(context))
        weigh_parts(context, &rows.csr, limit, self, &found);
    pk_rows_free(&rows);
    pk_agree(context);
    found.projector = pk_operator_if_ok(context, &self->op);
    return found;
}
