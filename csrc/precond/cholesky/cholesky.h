/* What the set-up of a Cholesky preconditioner and its estimate share. */
#ifndef PK_CHOLESKY_H
#define PK_CHOLESKY_H

#include "precond/cholesky/entries.h"

/* The analysis is rank 0's; all the rest is the same on every rank. */
typedef struct {
    pk_precond_cache base;
    pk_analysis *analysis; /* or NULL */
    double entries, flops; /* of the factor; 0 until they are known */
    pk_operator *inverse;  /* the preconditioner itself, if it is to serve new values; or NULL */
    bool is_single, single_has_failed;

    /* For an estimate. */
    double searched_flops; /* as a breadth-first search has put them; 0 before one */
    double refused_flops;  /* an ordering has shown that the factor takes more than this */
    bool is_too_large;
} pk_cholesky_cache;

/* cache.c */
pk_cholesky_cache *pk_cholesky_cache_create(pk_context *context, const pk_precond_cache *earlier);

/* estimate.c. The bytes that a factor takes, with its zeros and its structure. */
double pk_factor_bytes(double entries, double n, pk_type type);
bool pk_single_pays(double entries, double flops);
pk_cost pk_cholesky_estimate(pk_context *context, const pk_operator *A, const pk_cost_query *query,
                             pk_precond_cache **base);
pk_cost pk_cholesky_renewal(const pk_model *model, const pk_precond_cache *cache);

#endif
