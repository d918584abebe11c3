/* What a factor would cost, in three steps of which each is taken only if the last leaves hope: a
 * bound from A's size, one from a breadth-first search, and then the ordering itself. */
#include "precond/cholesky/cholesky.h"

#include "core/memory.h"
#include "core/memory_limit.h"

#include <math.h>

/* Of one core. */
static const double FLOPS_PER_SECOND = 30e9;
static const double SECONDS_PER_ENTRY = 10e-9; /* of L: first touching it, loading and scattering */

static const double SECONDS_PER_STEP = 5e-9; /* of an ordering */

double pk_factor_bytes(double entries, double n, pk_type type)
{
    return 1.1 * entries * (double)pk_sizeof(type) + 100 * n;
}

/* It halves the flops' time, and costs some more iterations, each of which reads the factor. */
bool pk_single_pays(double entries, double flops)
{
    return flops > 600 * entries;
}

static double flops_per_second(const pk_model *model)
{
    return FLOPS_PER_SECOND * model->threads_of_rank_0;
}

static double ordering_seconds(const pk_model *model)
{
    return 400e-9 * model->rows + 15e-9 * model->entries;
}

static pk_cost cost_of(const pk_model *model, double entries, double flops, bool is_single)
{
    double bytes = entries * (is_single ? 8 : 16);
    return (pk_cost){.setup = flops / flops_per_second(model) / (is_single ? 2 : 1) +
                              SECONDS_PER_ENTRY * entries / model->threads_of_rank_0 +
                              (model->ranks > 1 ? 30e-9 : 4e-9) * model->entries +
                              pk_seconds_to_start(model),
                     .iteration = model->product + pk_seconds_on_one_host(model, bytes),
                     .iterations = is_single ? 6 : 1.5,
                     .is_direct = true};
}

pk_cost pk_cholesky_renewal(const pk_model *model, const pk_precond_cache *cache)
{
    const pk_cholesky_cache *self = (const pk_cholesky_cache *)cache;
    return self ? cost_of(model, self->entries, self->flops, false) : (pk_cost){0};
}

/* The most rows of one level that have a neighbour in the next, and so cut the graph in two. It
 * stops at `enough`. Those of a long row would be no cut that an ordering makes, so they are left.
 */
static double largest_cut(pk_context *context, const pk_csr *A, double enough)
{
    int64_t n = A->rows, longest = 64 + 16 * pk_csr_entries(A) / pk_max(1, n), count = 0, most = 0;
    int32_t *queue = pk_alloc(context, n, sizeof *queue);
    uint8_t *seen = pk_alloc_zeros(context, n, 1);
    for (int64_t root = 0, head = 0; seen && root < n && (double)most < enough; root++) {
        if (seen[root])
            continue;
        seen[queue[count++] = (int32_t)root] = 1;
        for (uint8_t next = 2; head < count && (double)most < enough; next = next % 3 + 1) {
            int64_t cut = 0;
            for (int64_t end = count; head < end; head++) {
                pk_range row = {A->offsets[queue[head]], A->offsets[queue[head] + 1]};
                bool cuts = false;
                for (int64_t k = row.begin; k < row.end && row.end - row.begin <= longest; k++) {
                    int32_t j = A->columns[k];
                    if (j < n && !seen[j])
                        seen[queue[count++] = j] = next;
                    cuts |= j < n && seen[j] == next;
                }
                cut += cuts;
            }
            most = pk_max(most, cut);
        }
    }
    pk_free(queue);
    pk_free(seen);
    return (double)most;
}

static void search(pk_context *context, const pk_operator *A, double most_flops,
                   pk_cholesky_cache *cache)
{
    double parts = pk_is_complex(A->type) ? 2 : 1;
    pk_rows rows = A->local_rows(A, context);
    double cut = pk_ok(context) ? largest_cut(context, &rows.csr, cbrt(most_flops) / parts) : 0;
    pk_rows_free(&rows);
    pk_max_over_ranks(context, &cut, 1);
    cache->separator = 1 + parts * cut;
}

/* It may take half of the job's memory. */
static bool fits(double entries, double n)
{
    double bytes = pk_factor_bytes(entries, n, PK_FLOAT64);
    return pk_memory_has_room(1.2 * bytes) &&
           (bytes < PK_LITTLE_MEMORY || 2 * bytes <= pk_memory_limit());
}

static void order(pk_context *context, const pk_operator *A, double flops, double steps,
                  pk_cholesky_cache *cache)
{
    enum { ENTRIES, FLOPS, IS_TOO_LARGE, REFUSED, FACTS };
    double facts[FACTS + 1] = {0};
    pk_entries entries;
    pk_entries_read(context, A, &(pk_precond_options){0}, &entries);
    if (pk_agree(context)) {
        pk_membership membership = pk_leave_ranks(context);
        pk_ordering ordering = A->dense ? pk_dense_ordering(context, entries.A.n)
                                        : pk_ordering_of(context, &entries.whole,
                                                         (pk_effort){100 * flops, steps}, flops);
        facts[REFUSED] = isinf(ordering.least_flops) ? 4 * flops : ordering.least_flops;
        if (ordering.method) {
            facts[ENTRIES] = ordering.tree.entries;
            facts[FLOPS] = ordering.tree.flops;
            facts[IS_TOO_LARGE] = !fits(ordering.tree.entries, (double)ordering.n);
        }
        if (ordering.method && facts[IS_TOO_LARGE] == 0)
            cache->analysis = pk_analyse(context, &ordering);
        if (cache->analysis)
            cache->analysis->pattern = pk_entries_hash_pattern(&entries);
        pk_ordering_free(&ordering);
        pk_rejoin_ranks(context, membership);
    }
    pk_entries_free(&entries);
    pk_problem_finish(context, &entries.problem, NULL, 1);
    pk_add_ranks(context, facts, FACTS);
    cache->entries = facts[ENTRIES];
    cache->flops = facts[FLOPS];
    cache->is_too_large = facts[IS_TOO_LARGE] > 0;
    cache->refused_flops = facts[REFUSED];
    if (cache->entries == 0) {
        pk_analysis_destroy(cache->analysis);
        cache->analysis = NULL;
    }
}

/* Might the factor take fewer flops than these? A search may see a cut far larger than the best, so
 * it is not believed once the solve has cost, and will cost, far more than an ordering would. */
static bool has_hope(pk_context *context, const pk_operator *A, const pk_cost_query *query,
                     double flops, pk_cholesky_cache *cache)
{
    if (cache->is_too_large || flops <= cache->refused_flops)
        return false;
    double ordering = ordering_seconds(query->model);
    if (A->dense || (query->spent >= 2 * ordering && query->best_cost >= 6 * ordering))
        return true;
    if (cache->separator == 0)
        search(context, A, 4 * flops, cache);
    /* In space, a search from a corner meets smaller cuts than a dissection needs. */
    bool is_plane = pow(cache->separator, 2) < 32 * query->model->rows;
    return (is_plane ? 1 : 4) * pow(cache->separator, 3) < flops;
}

/* Rank 0 must at least have room to gather A and to order it. */
static pk_precond_cache *create_cache(pk_context *context, const pk_model *model)
{
    pk_cholesky_cache *cache = pk_cholesky_cache_create(context, NULL);
    bool has_no_room = context->ranks.rank == 0 && !fits(4 * model->entries, model->rows);
    bool is_too_large = pk_sum_over_ranks(context, has_no_room) > 0;
    if (cache)
        cache->is_too_large = is_too_large;
    return (pk_precond_cache *)cache;
}

static pk_cost known_cost(const pk_cost_query *query, const pk_cholesky_cache *cache)
{
    if (cache->entries == 0 || cache->is_too_large)
        return PK_NEVER;
    bool is_single = !query->is_reused && pk_single_pays(cache->entries, cache->flops);
    return cost_of(query->model, cache->entries, cache->flops, is_single);
}

pk_cost pk_cholesky_estimate(pk_context *context, const pk_operator *A, const pk_cost_query *query,
                             pk_precond_cache **base)
{
    const pk_model *model = query->model;
    pk_cholesky_cache *cache = (pk_cholesky_cache *)*base;
    if (cache && cache->entries > 0)
        return known_cost(query, cache);

    double n = model->rows, ordering = A->dense ? 0 : ordering_seconds(model);
    double in_the_plane = fmin(n * n / 2, model->entries * log2(2 + n) / 5); /* entries of L */
    pk_cost least = A->dense ? cost_of(model, n * n / 2, 0, false)
                             : cost_of(model, in_the_plane, in_the_plane * sqrt(n) / 2, false);
    least.setup += ordering;
    double spare = query->best_cost - pk_cost_total(least, query);
    if (query->best_cost <= query->least_gain * pk_cost_total(least, query))
        return PK_NEVER;
    if (!cache)
        cache = (pk_cholesky_cache *)(*base = create_cache(context, model));
    double flops = spare * flops_per_second(model) + (A->dense ? 0 : in_the_plane * sqrt(n) / 2);
    if (context->failed || !cache || !has_hope(context, A, query, flops, cache))
        return PK_NEVER;
    if (least.setup > query->setup_budget)
        return least;
    order(context, A, 2 * flops, (2 * ordering + query->spent / 2) / SECONDS_PER_STEP, cache);
    pk_cost cost = known_cost(query, cache);
    cost.sunk = ordering;
    return cost;
}
