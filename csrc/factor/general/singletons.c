/* A pivot that is alone in its column, or in its row, changes no other entry. Its removal may leave
 * more such columns, or such rows, but never the other kind. So each kind is one topological sort
 * (Kahn, 1962) of the graph in which a matched row points to its columns. */
#include "factor/general/matching.h"

#include "core/memory.h"
#include "sparse/builder.h"

#include <string.h>

enum { GONE = INT32_MIN / 2 };

/* Adds to the `count` nodes that are `peeled`. `links` is room for each node's count of entries. */
static int64_t peel_columns(const pk_csr_view *A, int32_t *links, int32_t *peeled, int64_t count)
{
    int64_t n = A->csr->rows, done = 0;
    memset(links, 0, (size_t)n * sizeof *links);
    for (int64_t k = 0, end = pk_csr_entries(A->csr); k < end; k++)
        links[pk_view_column(A, k)]++;
    for (int64_t k = 0; k < count; k++)
        links[peeled[k]] = GONE;
    for (int32_t j = 0; j < n; j++)
        if (links[j] == 1)
            peeled[count++] = j;
    for (; done < count; done++) {
        pk_range row = pk_view_row(A, peeled[done]);
        for (int64_t k = row.begin; k < row.end; k++)
            if (--links[pk_view_column(A, k)] == 1)
                peeled[count++] = pk_view_column(A, k);
    }
    return count;
}

static bool has_singleton_row(const pk_csr *A)
{
    for (int64_t i = 0; i < A->rows; i++)
        if (A->offsets[i + 1] == A->offsets[i] + 1)
            return true;
    return false;
}

int64_t pk_peel_singletons(pk_context *context, const pk_csr *A, const pk_matching *matching,
                           int32_t *columns)
{
    int32_t *links = pk_alloc(context, A->rows, sizeof *links);
    int64_t count =
        links ? peel_columns(&(pk_csr_view){A, matching->row_of, NULL}, links, columns, 0) : 0;
    if (links && count < A->rows && has_singleton_row(A)) {
        pk_csr T = pk_csr_transpose(context, A);
        if (pk_ok(context))
            count =
                peel_columns(&(pk_csr_view){&T, NULL, matching->column_of}, links, columns, count);
        pk_csr_free(&T);
    }
    pk_free(links);
    return count;
}
