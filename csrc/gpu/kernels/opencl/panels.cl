// Kernels on panels; see core/panels.h. Neighbouring work-items take the lanes of one row, so they
// share each entry of A and read one stretch of x. A work-item keeps to one lane.
#define LANE (ITEM % PK_PANEL)

PK_INLINE void store_lane_partials(global pk_lane_partials *partials, local totals *shared,
                                   totals mine)
{
    sum_lanes(shared, mine);
    if (ITEM < PK_PANEL) {
        partials->sum[get_group_id(0)][LANE] = written(shared[LANE].first);
        partials->sum[get_group_id(0)][PK_PANEL + LANE] = written(shared[LANE].second);
    }
}

PK_INLINE real weight_of(global const real *weights, long i)
{
    return weights ? weights[i / PK_PANEL] : 1;
}

KERNEL(panel_direction)
{
    const real alpha = read_wide(a.lanes.deferred_p[LANE]), beta = read_wide(a.lanes.beta[LANE]);
    const real updates_p = read_wide(a.lanes.updates_p[LANE]);
    global real *x = FIELD(real, x), *p = FIELD(real, p);
    FOR_EACH (i, a.n) {
        const real old = p[i], z = weight_of(FIELD(real, weights), i) * FIELD(real, z)[i];
        x[i] += alpha * old;
        p[i] = updates_p * z + beta * old;
    }
}

KERNEL(panel_residual)
{
    local totals shared[PK_GROUP];
    const real alpha = read_wide(a.lanes.deferred_q[LANE]);
    totals sums = no_totals();
    FOR_EACH (i, a.n) {
        const real r = FIELD(real, r)[i] -= alpha * FIELD(real, q)[i];
        sums.first = plus(sums.first, product_of(r, r));
        sums.second = plus(sums.second, product_of(r, weight_of(FIELD(real, weights), i) * r));
    }
    store_lane_partials(FIELD(pk_lane_partials, partials), shared, sums);
}

KERNEL(panel_dots)
{
    local totals shared[PK_GROUP];
    totals sums = no_totals();
    FOR_EACH (i, a.n) {
        const real y = FIELD(real, y)[i];
        sums.first = plus(sums.first, product_of(FIELD(real, x)[i], y));
        sums.second = plus(sums.second, product_of(y, y));
    }
    store_lane_partials(FIELD(pk_lane_partials, partials), shared, sums);
}

enum { PANEL_ROW = (COMPLEX ? 2 : 1) * PK_PANEL }; // reals

PK_INLINE scalar lane_entry(global const real *panel, long row)
{
    global const real *entry = panel + row * PANEL_ROW + LANE;
    return SCALAR(entry[0], entry[PK_PANEL]);
}

PK_INLINE void set_lane_entry(global real *panel, long row, scalar value)
{
    global real *entry = panel + row * PANEL_ROW + LANE;
    entry[0] = RE(value);
    if (COMPLEX)
        entry[PK_PANEL] = IM(value);
}

KERNEL(panel_slices)
{
    FOR_EACH (entry, a.rows * PK_PANEL) {
        const long i = entry / PK_PANEL;
        const sparse_row row = row_of(FIELD(pk_slice, slices), FIELD(char, records), i);
        scalar sum = 0;
        for (long k = 0; k < row.length; k++)
            sum += times(row.values[k * row.step],
                         lane_entry(FIELD(real, x), column_of(&row, row.kind, i, k)));
        set_lane_entry(FIELD(real, y), i, sum);
    }
}

KERNEL(panel_dense)
{
    FOR_EACH (entry, a.rows * PK_PANEL) {
        const long i = entry / PK_PANEL;
        scalar sum = 0;
        for (long j = 0; j < a.cols; j++)
            sum += times(FIELD(scalar, values)[i * a.cols + j], lane_entry(FIELD(real, x), j));
        set_lane_entry(FIELD(real, y), i, sum);
    }
}

KERNEL(panel_border)
{
    const compressed_rows A = ROWS(outer);
    FOR_EACH (entry, a.count * PK_PANEL) {
        const long i = entry / PK_PANEL, row = FIELD(int, rows)[i];
        scalar sum = lane_entry(FIELD(real, y), row);
        for (long k = A.offsets[i]; k < A.offsets[i + 1]; k++)
            sum += times(A.values[k], lane_entry((global const real *)A.x, A.columns[k]));
        set_lane_entry(FIELD(real, y), row, sum);
    }
}
