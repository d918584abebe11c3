// y = A x, and y = b - A x summed in totals.

// A row's sum. Each kernel uses one half, and the compiler drops the other.
typedef struct {
    scalar plain;
    totals precise;
} row_sum;

PK_INLINE row_sum empty_sum(void)
{
    const row_sum sum = {(scalar)0, no_totals()};
    return sum;
}

// Padding is zero, and must stay so against an infinite x.
PK_INLINE void add_entry(row_sum *sum, scalar value, scalar x)
{
    x = is_zero(value) ? (scalar)0 : x;
    sum->plain += times(value, x);
    sum->precise = add_product(sum->precise, value, x);
}

// A row of a slice. Entry k is values[k step], in the column that column_of gives.
typedef struct {
    global const scalar *values;
    global const int *offsets;
    long origin; // of the offsets
    int length, step, kind;
} sparse_row;

PK_INLINE int kind_of(pk_slice slice)
{
    return slice.width_and_kind >> 30;
}

PK_INLINE sparse_row row_of(global const pk_slice *slices, global const char *records, ulong i)
{
    const pk_slice slice = slices[i / PK_WARP];
    const int lane = i % PK_WARP, width = slice.width_and_kind % (1U << 30);
    global const scalar *values =
        (global const scalar *)(records + (long)slice.record * PK_SLICE_UNIT);
    sparse_row row = {values + lane, 0, i - lane, width, PK_WARP, kind_of(slice)};
    if (row.kind == PK_SLICE_RAGGED) {
        global const int *offsets = (global const int *)(values + width);
        int begin = 0;
        for (int before = 0; before < lane; before++)
            begin += offsets[width + before];
        row.values = values + begin;
        row.offsets = offsets + begin;
        row.length = offsets[width + lane];
        row.step = 1;
    } else {
        row.offsets = (global const int *)(values + (long)width * PK_WARP);
    }
    return row;
}

// Of entry k of row i.
PK_INLINE long column_of(const sparse_row *row, int kind, long i, long k)
{
    const long at = k * PK_WARP + (ulong)i % PK_WARP;
    return kind == PK_SLICE_RUNS   ? i + row->offsets[k]
           : kind == PK_SLICE_NEAR ? row->origin + ((global const short *)row->offsets)[at]
           : kind == PK_SLICE_FAR  ? row->origin + row->offsets[at]
                                   : row->origin + row->offsets[k];
}

PK_INLINE row_sum multiply_as(int kind, const sparse_row *row, long i, global const scalar *x)
{
    row_sum sum = empty_sum();
    for (long k = 0; k < row->length; k++)
        add_entry(&sum, row->values[k * row->step], x[column_of(row, kind, i, k)]);
    return sum;
}

// A loop for each kind, with no choice inside it.
PK_INLINE row_sum multiply_row(const sparse_row *row, long i, global const scalar *x)
{
    if (row->kind == PK_SLICE_RUNS)
        return multiply_as(PK_SLICE_RUNS, row, i, x);
    if (row->kind == PK_SLICE_NEAR)
        return multiply_as(PK_SLICE_NEAR, row, i, x);
    if (row->kind == PK_SLICE_FAR)
        return multiply_as(PK_SLICE_FAR, row, i, x);
    return multiply_as(PK_SLICE_RAGGED, row, i, x);
}

PK_INLINE bool is_long(const sparse_row *row)
{
    return row->kind == PK_SLICE_RAGGED && row->length > PK_GROUP;
}

typedef struct {
    long rows;
    global const pk_slice *slices;
    global const char *records;
    global const scalar *b, *x; // b is NULL for a plain product
    global scalar *y;
} product;

// The whole group on each long row of its stretch. Work-item 0 gets their part of x.y.
PK_INLINE total multiply_long_rows(const product *p, long rows, bool with_dot, local totals *shared)
{
    total dot = total_of(0);
    const long end = stretch_start(rows, get_group_id(0) + 1);
    for (long i = stretch_start(rows, get_group_id(0)); i < end;) {
        const sparse_row row = row_of(p->slices, p->records, i);
        if (is_long(&row)) {
            totals sum = no_totals();
            for (int k = ITEM; k < row.length; k += GROUP_SIZE)
                sum = add_product(sum, row.values[k], p->x[row.origin + row.offsets[k]]);
            sum_group(shared, sum);
            if (ITEM == 0) {
                p->y[i] = p->b ? remainder_of(p->b[i], shared[0]) : scalar_of(shared[0]);
                dot = with_dot ? add_real_product(dot, p->x[i], p->y[i]) : dot;
            }
        }
        i += row.kind == PK_SLICE_RAGGED ? 1 : PK_WARP;
    }
    return dot;
}

// A work-item for each short row, so that neighbours read whole columns of a slice. Returns its
// part of x.y.
PK_INLINE total multiply_slices(const product *p, bool precisely, bool with_dot,
                                local totals *shared, local int *has_long_rows)
{
    total dot = total_of(0);
    if (ITEM == 0)
        *has_long_rows = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH (i, p->rows) {
        const sparse_row row = row_of(p->slices, p->records, i);
        if (is_long(&row)) {
            atomic_or(has_long_rows, 1);
            continue;
        }
        const row_sum sum = multiply_row(&row, i, p->x);
        p->y[i] = precisely ? remainder_of(p->b[i], sum.precise) : sum.plain;
        if (with_dot)
            dot = add_real_product(dot, p->x[i], sum.plain);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const total more = multiply_long_rows(p, *has_long_rows ? p->rows : 0, with_dot, shared);
    return ITEM == 0 ? plus(dot, more) : dot; // PoCL 3.1 gives work-item 0's to them all
}

#define PRODUCT(rows, b)                                                                           \
    {                                                                                              \
        rows, FIELD(pk_slice, slices), FIELD(char, records), b, FIELD(scalar, x), FIELD(scalar, y) \
    }

KERNEL(slices)
{
    local totals shared[PK_GROUP];
    local int has_long_rows;
    const product p = PRODUCT(has_halted(FIELD(pk_stored_state, state)) ? 0 : a.rows, 0);
    totals sums = no_totals();
    sums.first = multiply_slices(&p, false, a.partials >= 0, shared, &has_long_rows);
    store_partials(FIELD(pk_partials, partials), shared, sums);
}

KERNEL(slices_residual)
{
    local totals shared[PK_GROUP];
    local int has_long_rows;
    const product p = PRODUCT(a.rows, FIELD(scalar, b));
    multiply_slices(&p, true, false, shared, &has_long_rows);
}

#define PLACE_AMONG(lanes) (ITEM & ((lanes)-1))

PK_INLINE totals dense_part(global const scalar *row, global const scalar *x, long cols, int lanes,
                            bool precisely)
{
    scalar plain = 0;
    totals precise = no_totals();
    if (precisely)
        for (long j = PLACE_AMONG(lanes); j < cols; j += lanes)
            precise = add_product(precise, row[j], x[j]);
    else
        for (long j = PLACE_AMONG(lanes); j < cols; j += lanes)
            plain += times(row[j], x[j]);
    return precisely ? precise : totals_of(plain);
}

// Several work-items for each row.
KERNEL(dense)
{
    local totals shared[PK_GROUP];
    global const scalar *b = FIELD(scalar, b);
    const int lanes = min(GROUP_SIZE, (int)PK_WARP), at_once = GROUP_SIZE / lanes;
    for (long first = get_group_id(0) * at_once; first < a.rows;
         first += get_num_groups(0) * at_once) {
        const long i = first + ITEM / lanes;
        if (i < a.rows)
            shared[ITEM] = dense_part(FIELD(scalar, values) + i * a.cols, FIELD(scalar, x), a.cols,
                                      lanes, a.b >= 0);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < a.rows && PLACE_AMONG(lanes) == 0) {
            totals sum = shared[ITEM];
            for (int k = 1; k < lanes; k++)
                sum = add_totals(sum, shared[ITEM + k]);
            FIELD(scalar, y)[i] = b ? remainder_of(b[i], sum) : scalar_of(sum);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

typedef struct {
    global const long *offsets;
    global const int *columns;
    global const scalar *values, *x;
} compressed_rows;

#define ROWS(A)                                                                                    \
    {                                                                                              \
        NESTED(long, A##_offsets, A.offsets), NESTED(int, A##_columns, A.columns),                 \
            NESTED(scalar, A##_values, A.values), NESTED(scalar, A##_x, A.x)                       \
    }

PK_INLINE void add_row(row_sum *sum, const compressed_rows *A, long i)
{
    for (long k = A->offsets[i]; k < A->offsets[i + 1]; k++)
        add_entry(sum, A->values[k], A->x[A->columns[k]]);
}

KERNEL(border)
{
    const compressed_rows inner = ROWS(inner), outer = ROWS(outer);
    global const scalar *b = FIELD(scalar, b);
    global scalar *y = FIELD(scalar, y);
    FOR_EACH (k, a.count) {
        const int i = FIELD(int, rows)[k];
        row_sum sum = empty_sum();
        add_row(&sum, &outer, k);
        if (b) {
            add_row(&sum, &inner, k);
            y[i] = remainder_of(b[i], sum.precise);
        } else {
            y[i] = scalar_of(add_totals(sum.precise, totals_of(y[i])));
        }
    }
}
