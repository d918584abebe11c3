#include "core/ranks.h"

#include "core/memory.h"

#include <math.h>

static void *kept_if_agreed(pk_context *context, void *block)
{
    if (pk_agree(context))
        return block;
    pk_free(block);
    return NULL;
}

void *pk_gather(pk_context *context, const void *items, int64_t count, int64_t size, int64_t *total)
{
    int64_t bytes = count * size;
    void *all = NULL;
    if (!pk_has_ranks(context))
        all = pk_alloc_copy(context, items, count, size);
    else if (pk_agree(context))
        all = context->ranks.gather(context, items, count * size, &bytes);
    all = kept_if_agreed(context, all);
    *total = all ? bytes / size : 0;
    return all;
}

void *pk_exchange(pk_context *context, const void *items, int64_t size, const int64_t *sent,
                  int64_t *received)
{
    int ranks = context->ranks.size;
    int64_t *bytes = pk_alloc(context, ranks, sizeof *bytes);
    void *arrived = NULL;
    if (pk_agree(context) && bytes) {
        for (int rank = 0; rank < ranks; rank++)
            bytes[rank] = sent[rank] * size;
        arrived = context->ranks.exchange(context, items, bytes, received);
        for (int rank = 0; arrived && rank < ranks; rank++)
            received[rank] /= size;
    }
    pk_free(bytes);
    return kept_if_agreed(context, arrived);
}

double pk_sum_over_ranks(pk_context *context, double value)
{
    double values[2] = {value};
    pk_add_ranks(context, values, 1);
    return context->failed ? 0 : values[0];
}

void pk_max_over_ranks(pk_context *context, double *values, int count)
{
    int64_t total;
    double *all = pk_gather(context, values, count, sizeof *values, &total);
    for (int64_t k = 0; k < total; k++)
        values[k % count] = fmax(values[k % count], all[k]);
    pk_free(all);
}

pk_share pk_share_of(pk_context *context, int64_t count)
{
    int64_t ranks, *counts = pk_gather(context, &count, 1, sizeof count, &ranks);
    pk_share share = {.count = counts ? count : 0};
    for (int64_t rank = 0; rank < ranks; rank++) {
        share.first += rank < context->ranks.rank ? counts[rank] : 0;
        share.total += counts[rank];
    }
    pk_free(counts);
    return share;
}

pk_membership pk_leave_ranks(pk_context *context)
{
    pk_membership membership = {context->ranks, context->failed};
    context->ranks = (pk_ranks){0};
    context->failed = !pk_ok(context);
    return membership;
}

void pk_rejoin_ranks(pk_context *context, pk_membership membership)
{
    context->ranks = membership.ranks;
    if (pk_has_ranks(context))
        context->failed = membership.failed;
}
