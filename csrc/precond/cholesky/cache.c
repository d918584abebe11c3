/* What one set-up or estimate of a factor leaves for the next. */
#include "precond/cholesky/cholesky.h"

#include "core/memory.h"

static void destroy_cache(pk_precond_cache *base)
{
    pk_cholesky_cache *cache = (pk_cholesky_cache *)base;
    pk_analysis_destroy(cache->analysis);
    pk_operator_destroy(cache->inverse);
    pk_free(cache);
}

pk_cholesky_cache *pk_cholesky_cache_create(pk_context *context, const pk_precond_cache *earlier)
{
    pk_cholesky_cache *cache = pk_alloc_zeros(context, 1, sizeof *cache);
    if (!cache)
        return NULL;
    if (earlier)
        *cache = *(const pk_cholesky_cache *)earlier;
    if (cache->analysis)
        cache->analysis->sharers++;
    cache->inverse = NULL;
    cache->base.destroy = destroy_cache;
    return cache;
}
