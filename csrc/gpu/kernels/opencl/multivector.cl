// Kernels on multivectors; see core/multivector.h. Neighbouring work-items take the columns of one
// row, so they share each entry of A and read one stretch of x. A work-item keeps to one column.
#define COLUMN (ITEM % PK_WIDTH)

PK_INLINE void store_column_partials(global pk_column_partials *partials, local totals *shared,
                                     totals mine)
{
    sum_columns(shared, mine);
    if (ITEM < PK_WIDTH) {
        partials->sum[get_group_id(0)][COLUMN] = written(shared[COLUMN].first);
        partials->sum[get_group_id(0)][PK_WIDTH + COLUMN] = written(shared[COLUMN].second);
    }
}

PK_INLINE real weight_of(global const real *inverse_diagonal, long i)
{
    return inverse_diagonal ? inverse_diagonal[i / PK_WIDTH] : 1;
}

KERNEL(multi_direction)
{
    const real alpha = read_wide(a.columns.deferred_p[COLUMN]),
               beta = read_wide(a.columns.beta[COLUMN]);
    const real updates_p = read_wide(a.columns.updates_p[COLUMN]);
    global real *x = FIELD(real, x), *p = FIELD(real, p);
    FOR_EACH (i, a.n) {
        const real old = p[i], z = weight_of(FIELD(real, inverse_diagonal), i) * FIELD(real, z)[i];
        x[i] += alpha * old;
        p[i] = updates_p * z + beta * old;
    }
}

KERNEL(multi_residual)
{
    local totals shared[PK_GROUP];
    const real alpha = read_wide(a.columns.deferred_q[COLUMN]);
    totals sums = no_totals();
    FOR_EACH (i, a.n) {
        const real r = FIELD(real, r)[i] -= alpha * FIELD(real, q)[i];
        sums.first = plus(sums.first, product_of(r, r));
        sums.second =
            plus(sums.second, product_of(r, weight_of(FIELD(real, inverse_diagonal), i) * r));
    }
    store_column_partials(FIELD(pk_column_partials, partials), shared, sums);
}

KERNEL(multi_dots)
{
    local totals shared[PK_GROUP];
    totals sums = no_totals();
    FOR_EACH (i, a.n) {
        const real y = FIELD(real, y)[i];
        sums.first = plus(sums.first, product_of(FIELD(real, x)[i], y));
        sums.second = plus(sums.second, product_of(y, y));
    }
    store_column_partials(FIELD(pk_column_partials, partials), shared, sums);
}

enum { MULTI_ROW = (COMPLEX ? 2 : 1) * PK_WIDTH }; // reals

PK_INLINE scalar column_entry(global const real *multivector, long row)
{
    global const real *entry = multivector + row * MULTI_ROW + COLUMN;
    return SCALAR(entry[0], entry[PK_WIDTH]);
}

PK_INLINE void set_column_entry(global real *multivector, long row, scalar value)
{
    global real *entry = multivector + row * MULTI_ROW + COLUMN;
    entry[0] = RE(value);
    if (COMPLEX)
        entry[PK_WIDTH] = IM(value);
}

KERNEL(multi_slices)
{
    FOR_EACH (entry, a.rows * PK_WIDTH) {
        const long i = entry / PK_WIDTH;
        const sparse_row row = row_of(FIELD(pk_slice, slices), FIELD(char, records), i);
        scalar sum = 0;
        for (long k = 0; k < row.length; k++)
            sum += times(row.values[k * row.step],
                         column_entry(FIELD(real, x), column_of(&row, row.kind, i, k)));
        set_column_entry(FIELD(real, y), i, sum);
    }
}

KERNEL(multi_dense)
{
    FOR_EACH (entry, a.rows * PK_WIDTH) {
        const long i = entry / PK_WIDTH;
        scalar sum = 0;
        for (long j = 0; j < a.cols; j++)
            sum += times(FIELD(scalar, values)[i * a.cols + j], column_entry(FIELD(real, x), j));
        set_column_entry(FIELD(real, y), i, sum);
    }
}

KERNEL(multi_border)
{
    const compressed_rows A = ROWS(outer);
    FOR_EACH (entry, a.count * PK_WIDTH) {
        const long i = entry / PK_WIDTH, row = FIELD(int, rows)[i];
        scalar sum = column_entry(FIELD(real, y), row);
        for (long k = A.offsets[i]; k < A.offsets[i + 1]; k++)
            sum += times(A.values[k], column_entry((global const real *)A.x, A.columns[k]));
        set_column_entry(FIELD(real, y), row, sum);
    }
}
