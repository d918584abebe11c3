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

typedef struct {
    double imbalance; /* |sum a_ij| / sum |a_ij| */
    double rounding;  /* the most of it that storing the row, and adding up its diagonal, leave */
    bool is_short;    /* the diagonal is less than the rest, which no tie can make it */
} balance;

static balance balance_of(const pk_csr *A, int64_t i, pk_null_limits limits)
{
    pk_number sum = {0, 0};
    double sizes = 0, diagonal = 0, terms = 0;
    for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++) {
        pk_number value = pk_get(A->type, A->values, k);
        sum.re += value.re;
        sum.im += value.im;
        sizes += size_of_entry(A, k);
        terms += size_of_entry(A, k) > 0;
        diagonal += A->columns[k] == i ? value.re : 0;
    }
    return (balance){sizes > 0 ? (fabs(sum.re) + fabs(sum.im)) / sizes : 0,
                     fmin(limits.epsilon * (1 + terms / 2), limits.noise),
                     diagonal > 0 ? sum.re < 0 : sum.re > 0};
}

/* The imbalance that A's entries show to be noise. A tie moves a row's sum one way only, and noise
 * both, so the short rows measure it. 10 is the range of a rounded decimal's relative error. */
static double noise_in(pk_context *context, const pk_csr *A, pk_null_limits limits)
{
    double noise = 0;
    for (int64_t i = 0; i < A->rows; i++) {
        balance row = balance_of(A, i, limits);
        if (row.is_short && row.imbalance > row.rounding && row.imbalance <= limits.noise)
            noise = fmax(noise, row.imbalance);
    }
    pk_max_over_ranks(context, &noise, 1);
    return fmin(10 * noise, limits.noise);
}

/* Keep the worst doubtful row of all ranks; of equals, the first. */
static void agree_on_doubt(pk_context *context, pk_null_components *found)
{
    double mine = found->doubt;
    pk_max_over_ranks(context, &found->doubt, 1);
    double negated = mine == found->doubt ? -(double)found->doubtful_row : -0x1p62;
    pk_max_over_ranks(context, &negated, 1);
    found->doubtful_row = (int64_t)-negated;
}

static void weigh_parts(pk_context *context, const pk_rows *rows, pk_null_limits limits,
                        projector *self, pk_null_components *found)
{
    const pk_csr *A = &rows->csr;
    double noise = noise_in(context, A, limits), count = 0;
    /* re counts a part's rows, and im those that do not sum to zero; or those that surely hold it
     */
    pk_number *tally = pk_alloc_zeros(context, self->parts, sizeof *tally);
    pk_number *held = pk_alloc_zeros(context, self->parts, sizeof *held);
    for (int64_t i = 0; tally && held && i < A->rows; i++) {
        balance row = balance_of(A, i, limits);
        tally[self->part_of[i]].re++;
        tally[self->part_of[i]].im += row.imbalance > fmax(row.rounding, noise);
        held[self->part_of[i]].im += row.imbalance > limits.tie;
    }
    add_shared(context, self, tally);
    add_shared(context, self, held);
    self->weight = pk_alloc(context, self->parts, sizeof *self->weight);
    for (int64_t part = 0; self->weight && tally && part < self->parts; part++)
        self->weight[part] = tally[part].re > 0 && tally[part].im == 0 ? 1 / tally[part].re : 0;
    for (int64_t i = 0; self->weight && tally && held && i < A->rows; i++) {
        int32_t part = self->part_of[i];
        double imbalance = held[part].im > 0 ? 0 : balance_of(A, i, limits).imbalance;
        count += self->weight[part];
        if (self->weight[part] > 0) {
            found->error = fmax(found->error, imbalance);
        } else if (imbalance > found->doubt) {
            found->doubt = imbalance;
            found->doubtful_row = rows->own.first + i;
        }
    }
    found->count = llround(pk_sum_over_ranks(context, count));
    agree_on_doubt(context, found);
    pk_free(tally);
    pk_free(held);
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

pk_null_components pk_find_null_components(pk_context *context, const pk_operator *A,
                                           pk_null_limits limits)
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
        weigh_parts(context, &rows, limits, self, &found);
    pk_rows_free(&rows);
    pk_agree(context);
    found.projector = pk_operator_if_ok(context, &self->op);
    return found;
}
