/* A solve in stages. It builds M by name, and moves to another M or method when choice.c says so.
 */
#ifndef PK_AUTO_H
#define PK_AUTO_H

#include "solver/choice.h"

typedef struct {
    pk_stage stage;
    pk_choice choice;
    pk_precond_options options;
    const pk_precond_kind *next; /* chosen, and not yet built; or NULL */
    double setup_seconds;        /* of later stages, by the clock */
} pk_auto;

/* For a zeroed struct with its stage's system and its options set. `method` and `M` are as in
 * pk_plan_options. `earlier` is for other values, or NULL. If it `waits`, M is built by the first
 * solve. */
void pk_auto_start(pk_context *context, pk_auto *self, const char *method, const char *M,
                   const pk_auto *earlier, bool earlier_M_is_spent, bool waits);

void pk_auto_review(pk_context *context, pk_auto *self); /* between calls */
void pk_auto_build_next(pk_context *context, pk_auto *self);

/* The open columns, of at most PK_WIDTH. The call has `columns_left`, counting these. */
void pk_auto_solve(pk_context *context, pk_auto *self, int64_t columns_left, int count,
                   const pk_request *requests, pk_outcome *outcomes);

/* After an error the workspace may be half way to the tuned form, and an estimate may have got
 * further on some ranks than on others. The next solve makes both again. */
void pk_auto_forget(pk_auto *self);
void pk_auto_free(pk_auto *self, const pk_backend *backend);

#endif
