/* Which preconditioner to start with, and when to leave one. Each question is answered
 * by the kind to build, or by NULL to stay. */
#ifndef PK_CHOICE_H
#define PK_CHOICE_H

#include "solver/reuse.h"
#include "sparse/classify.h"

/* What is known of one kind in the registry. */
typedef struct {
    pk_precond_cache *cache; /* what its estimate has found out; or NULL */

    bool is_barred; /* it was left, or A proved unfit for it */
} pk_candidate;

typedef struct {
    const pk_stage *stage;
    bool is_auto, is_reused;
    const pk_krylov_method *named_method; /* or NULL */
    pk_class seen;                        /* at the start; it owns the fixed rows */
    pk_symmetry symmetry;                 /* as the solves have since shown it */
    pk_model model;
    pk_survey survey;
    bool is_surveyed;
    pk_candidate candidates[PK_KINDS];
    pk_statistics statistics;
    pk_backoff backoff;
    bool has_served; /* a solve with these values has converged */

} pk_choice;

/* The named method, or else the quickest that serves A and this M. */
const pk_krylov_method *pk_choose_method(const pk_choice *choice, const pk_precond_kind *kind);

/* `columns` are those that the call has yet to solve. */
const pk_precond_kind *pk_choose_first(pk_context *context, pk_choice *choice, int64_t columns,
                                       double digits);
const pk_precond_kind *pk_choose_during_solve(pk_context *context, pk_choice *choice,
                                              int64_t columns, pk_forecast forecast);
const pk_precond_kind *pk_choose_between_solves(pk_context *context, pk_choice *choice);

/* A factor that is better than the present M, if one fits and takes at most so many seconds. */
const pk_precond_kind *pk_choose_factor(pk_context *context, pk_choice *choice, double seconds);

#endif
