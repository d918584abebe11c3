/* The incomplete LU factors of one diagonal block of A, in any type. */
#ifndef PK_ELIMINATION_H
#define PK_ELIMINATION_H

#include "core/formats.h"
#include "core/team.h"

typedef struct {
    pk_range rows;
    pk_incomplete F;
    int64_t entries;
    double shift; /* of the diagonal, relative to each row's size */
} pk_ilu_part;

/* One thread's work. The `pattern` is A itself, or holds A's. After an error the part is fit only
 * to be freed. */
pk_ilu_part pk_eliminate(pk_team *team, const pk_csr *A, const pk_csr *pattern, pk_range rows);
void pk_ilu_part_free(pk_ilu_part *part);

#endif
