/* Operators on multivectors, which multiply PK_WIDTH vectors for one reading of the matrix.
 *
 * A multivector interleaves its vectors, the columns: each real of a row is followed by the same
 * real of the other columns. To steps that work entry by entry it is one vector, PK_WIDTH times as
 * long, so an operator that is composed of others is composed of their forms on multivectors in the
 * same way. */
#ifndef PK_MULTIVECTOR_H
#define PK_MULTIVECTOR_H

#include "core/operator.h"
#include "core/vector.h"

typedef struct pk_form_part pk_form_part;

/* Owns the operators that are made for one solver. Starts zeroed. */
struct pk_multi_forms {
    pk_form_part *parts;
    bool
        live[PK_WIDTH]; /* the other columns hold anything, and the caller's code never sees them */
};

/* The form of `op` on multivectors. Its `sweep` counts op's rows. NULL for NULL, and after any
 * error. */
const pk_operator *pk_on_multivectors(pk_context *context, pk_multi_forms *forms,
                                      const pk_operator *op);

void pk_forms_free(pk_multi_forms *forms, const pk_backend *backend);

/* Copy a vector of `space` into a column, and out of one. */
void pk_column_put(pk_space space, const void *vector, void *multivector, int column);
void pk_column_get(pk_space space, const void *multivector, int column, void *vector);

/* The rest is for the `on_multivectors` of operators. */

/* A form that needs no storage of its own. */
typedef struct {
    pk_operator op;
    const pk_operator *plain;
    const pk_multi_forms *forms;
} pk_multi_view;

pk_operator *
pk_view_on_multivectors(pk_context *context, pk_multi_forms *forms, const pk_operator *op,
                        void (*apply)(const pk_operator *, pk_team *, const void *, void *));

static inline const void *pk_plain_of(const pk_operator *view)
{
    return ((const pk_multi_view *)view)->plain;
}

/* Hand a new operator, or a block of the back end's memory, over to `forms`. */
pk_operator *pk_forms_keep(pk_context *context, pk_multi_forms *forms, pk_operator *op);
void *pk_forms_keep_block(pk_context *context, pk_multi_forms *forms, void *block);

/* The entries of a multivector that make up the given rows, from pk_alloc. */
int32_t *pk_multi_entries(pk_context *context, const int32_t *rows, int64_t count);

#endif
