/* CG waits on memory, so the best layout is the one with the fewest bytes. At most one candidate
 * of the matrix's own size exists at a time. */
#include "sparse/tuning.h"

#include "core/memory.h"
#include "sparse/layouts/warps.h"
#include "sparse/mirror.h"
#include "sparse/ordering.h"

/* A matrix this small stays in the cache, where slices are fastest however many bytes they take. */
enum { CACHED_BYTES = 512 << 10 };

typedef struct {
    pk_context *context;
    const pk_csr *A;
    pk_layout *product;
    pk_form *form;
    bool keeps_order;
} tuning;

static pk_csr_view view_of(const tuning *t)
{
    return (pk_csr_view){t->A, t->form->order, t->form->position};
}

/* Of slices with 16-bit offsets and no padding. */
static int64_t unpadded_bytes(const pk_csr *A)
{
    return pk_csr_entries(A) * (pk_sizeof(A->type) + 2);
}

/* So much that sorting the rows by length pays. */
static bool is_padded(const pk_operator *slices, const pk_csr *A)
{
    return slices->bytes > unpadded_bytes(A) * 23 / 20;
}

static void use(const tuning *t, pk_layout *layout)
{
    if (t->form->op != &t->product->op)
        pk_operator_destroy(t->form->op);
    t->form->op = (pk_operator *)layout;
}

/* Build a layout and take it, unless it stores half and A is not symmetric enough for that. */
static bool try_layout(const tuning *t, const pk_layout_kind *kind)
{
    pk_csr_view view = view_of(t);
    pk_layout *layout = pk_layout_build(t->context, kind, &view);
    if (!layout)
        return false;
    pk_form candidate = {.op = &layout->op, .order = t->form->order, .position = t->form->position};
    if (kind->stores_half &&
        !pk_half_matches(t->context, &candidate, &t->product->op, t->A->values, t->A->offsets)) {
        pk_operator_destroy(candidate.op);
        return false;
    }
    use(t, layout);
    return true;
}

/* The form is left with a whole order, or after a failure with none. */
static void reorder(const tuning *t, bool by_levels, int node_size)
{
    pk_form *form = t->form;
    int64_t n = t->A->rows;
    if (!form->order) {
        form->order = pk_alloc(t->context, n, sizeof(int32_t));
        form->position = pk_alloc(t->context, n, sizeof(int32_t));
        if (by_levels)
            pk_order_by_levels(t->context, t->A, node_size, form->order);
        for (int32_t i = 0; !by_levels && form->order && i < n; i++)
            form->order[i] = i;
    }
    if (node_size == 1)
        pk_order_by_length(t->context, t->A, form->order);
    if (!pk_ok(t->context)) {
        pk_free(form->order);
        pk_free(form->position);
        form->order = form->position = NULL;
    }
    for (int32_t i = 0; form->order && i < n; i++)
        form->position[form->order[i]] = i;
}

static void use_slices(const tuning *t)
{
    const pk_layout_kind *kind = t->keeps_order ? &pk_padded_slices_layout : &pk_slices_layout;
    pk_csr_view view = view_of(t);
    bool is_built = t->product->kind == kind && !view.order;
    use(t, NULL);
    use(t, is_built ? t->product : pk_layout_build(t->context, kind, &view));
}

/* An order made for one layout would split the nodes of the next, so it ends the search. */
static bool try_special_layouts(const tuning *t, const pk_layout_query *query)
{
    for (int k = 0; pk_special_layouts[k] && !t->form->order; k++) {
        const pk_layout_kind *kind = pk_special_layouts[k];
        if (kind->stores_half && pk_is_complex(t->A->type))
            continue;
        pk_layout_fit fit = kind->fit(kind, query);
        if (fit == PK_NO_FIT)
            continue;
        use(t, NULL);
        if (fit == PK_FITS_IF_REORDERED)
            reorder(t, true, kind->node_size);
        pk_csr_view view = view_of(t);
        bool reaches_far =
            view.order && kind->scatters && !pk_has_short_reach(&view, query->threads);
        if (!reaches_far && try_layout(t, kind) && t->form->op->bytes <= query->most_bytes * 5 / 4)
            return true;
        use(t, NULL);
    }
    return false;
}

/* Its rows reach far and the first ones, its vertices, are longer. */
static bool is_mesh_of_high_order(const pk_csr *A)
{
    return pk_reaches_far(A) && A->offsets[A->rows / 8] > pk_csr_entries(A) / 8 * 6 / 5;
}

/* Few of some sampled rows start with the value that another does. */
static bool has_varied_values(const pk_csr *A)
{
    enum { ROWS = 64 };
    double firsts[ROWS];
    int repeats = 0;
    for (int k = 0; k < ROWS; k++) {
        int64_t i = (int64_t)(pk_hash(k) % (uint64_t)A->rows), other = 0;
        bool is_empty = A->offsets[i] == A->offsets[i + 1];
        firsts[k] = is_empty ? 0 : pk_get(A->type, A->values, A->offsets[i]).re;
        while (firsts[other] != firsts[k] && other < k)
            other++;
        repeats += other < k;
    }
    return repeats < ROWS / 4;
}

/* A stencil's slices repeat, so nothing beats them. Only building them tells for certain. */
static bool may_be_stencil(const tuning *t)
{
    if (t->product->kind == &pk_slices_layout || unpadded_bytes(t->A) <= CACHED_BYTES)
        return true;
    return !has_varied_values(t->A) && (t->keeps_order || !is_mesh_of_high_order(t->A));
}

static void choose(const tuning *t)
{
    const pk_csr *A = t->A;
    int64_t unpadded = unpadded_bytes(A);
    bool scattered = !t->keeps_order && pk_is_scattered(A, 1);
    pk_layout_query query = {.A = A,
                             .most_bytes = unpadded * 4 / 5,
                             .threads = pk_csr_threads(t->context, A),
                             .may_reorder = !t->keeps_order,
                             .scattered = scattered};
    if (!scattered && may_be_stencil(t)) {
        use_slices(t);
        if (!t->form->op || t->form->op->bytes < unpadded / 4)
            return;
        query.most_bytes = pk_min(query.most_bytes, t->form->op->bytes * 4 / 5);
    }
    if (unpadded > CACHED_BYTES && try_special_layouts(t, &query))
        return;
    if (!scattered && !t->form->order && !t->form->op)
        use_slices(t);
    if (scattered || t->form->order ||
        (!t->keeps_order && t->form->op && is_padded(t->form->op, A))) {
        reorder(t, scattered, 1);
        use_slices(t);
    }
}

static pk_form *create_form(pk_context *context)
{
    pk_form *form = pk_alloc_zeros(context, 1, sizeof *form);
    if (form)
        form->backend = context->backend;
    return form;
}

static pk_form *form_if_ok(pk_context *context, pk_form *form, const pk_operator *borrowed)
{
    if (pk_ok(context))
        return form;
    pk_form_destroy(form, borrowed);
    return NULL;
}

pk_form *pk_tune_for_cpu(pk_context *context, const pk_csr *A, pk_layout *product)
{
    pk_form *form = create_form(context);
    if (form)
        choose(&(tuning){.context = context, .A = A, .product = product, .form = form});
    return form_if_ok(context, form, &product->op);
}

pk_form *pk_tune_for_gpu(pk_context *context, const pk_csr *A, pk_operator *product)
{
    pk_form *form = create_form(context);
    if (!form)
        return NULL;
    tuning t = {.context = context, .A = A, .form = form};
    bool scattered = pk_is_scattered(A, 1);
    form->op = product;
    if (scattered || (unpadded_bytes(A) > CACHED_BYTES && is_padded(product, A))) {
        reorder(&t, scattered, 1);
        pk_csr_view view = view_of(&t);
        form->op = pk_warps(context, &view);
        form->order = pk_backend_adopt(context, form->order, A->rows * (int64_t)sizeof(int32_t));
    }
    return form_if_ok(context, form, product);
}

static void copy_order(pk_context *context, const pk_form *from, pk_form *to, int64_t n)
{
    to->order = pk_alloc(context, n, sizeof(int32_t));
    to->position = pk_alloc(context, n, sizeof(int32_t));
    for (int32_t i = 0; to->position && i < n; i++)
        to->order[to->position[i] = from->position[i]] = i;
}

pk_form *pk_tune_like(pk_context *context, const pk_csr *A, pk_operator *product,
                      const pk_form *earlier)
{
    pk_form *form = create_form(context);
    if (!form)
        return NULL;
    if (earlier->position)
        copy_order(context, earlier, form, A->rows);
    tuning t = {.context = context, .A = A, .product = (pk_layout *)product, .form = form};
    pk_csr_view view = view_of(&t);
    if (!pk_on_host(context)) {
        form->op = view.order && pk_ok(context) ? pk_warps(context, &view) : product;
        if (view.order)
            form->order =
                pk_backend_adopt(context, form->order, A->rows * (int64_t)sizeof(int32_t));
    } else if (pk_ok(context) && !try_layout(&t, pk_layout_kind_of(earlier->op))) {
        use_slices(&t);
    }
    return form_if_ok(context, form, product);
}

pk_operator *pk_fixed_matrix(pk_context *context, const pk_csr *A, bool may_halve,
                             const pk_layout_kind *earlier)
{
    pk_csr_view view = {.csr = A};
    if (!pk_on_host(context))
        return pk_warps(context, &view);
    if (earlier)
        return (pk_operator *)pk_layout_build(context, earlier, &view);
    if (!may_halve)
        return (pk_operator *)pk_layout_build(context, &pk_padded_slices_layout, &view);
    pk_form form = {0};
    pk_layout *rows = pk_layout_build(context, &pk_csr_layout, &view);
    tuning t = {.context = context, .A = A, .product = rows, .form = &form, .keeps_order = true};
    if (rows)
        choose(&t);
    pk_operator_destroy((pk_operator *)rows);
    return pk_operator_if_ok(context, form.op);
}

void pk_form_destroy(pk_form *form, const pk_operator *borrowed)
{
    if (!form)
        return;
    if (form->op != borrowed)
        pk_operator_destroy(form->op);
    pk_backend_free(form->backend, form->order);
    pk_free(form->position);
    pk_free(form);
}
