/* CG waits on memory, so the best layout is the one with the fewest bytes. At most one candidate
 * of the matrix's own size exists at a time. */
#include "sparse/tuning.h"

#include "core/memory.h"
#include "sparse/layouts/warps.h"
#include "sparse/mirror.h"
#include "sparse/ordering.h"

#include <string.h>

/* A matrix this small stays in the cache, where slices are fastest however many bytes they take. */
enum { CACHED_BYTES = 512 << 10 };

typedef struct {
    pk_context *context;
    const pk_csr *A;
    pk_layout *product;
    bool is_sliced;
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

/* Take a layout that stores half of A, if A is symmetric enough for it. */
static bool use_half(const tuning *t, pk_layout *layout)
{
    pk_form half = {
        .op = (pk_operator *)layout, .order = t->form->order, .position = t->form->position};
    bool matches =
        layout && pk_half_matches(t->context, &half, &t->product->op, t->A->values, t->A->offsets);
    if (matches)
        use(t, layout);
    else
        pk_operator_destroy(half.op);
    return matches;
}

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
    if (form->order && pk_ok(t->context))
        for (int32_t i = 0; i < n; i++)
            form->position[form->order[i]] = i;
}

static void use_slices(const tuning *t)
{
    pk_csr_view view = view_of(t);
    use(t, NULL);
    use(t, t->is_sliced && !view.order ? t->product
                                       : pk_layout_slices(t->context, &view, t->keeps_order));
}

/* Each thread reads again the rows that reach back into its own, so those must be few. */
static bool try_blocks(const tuning *t, int size, int64_t most_bytes)
{
    pk_node_survey survey = pk_survey_nodes(t->A, size);
    double scalar = (double)pk_sizeof(t->A->type);
    double bytes = (double)pk_csr_entries(t->A) / 2 * (scalar + 4.0 / size / size);
    if (survey.fill < 0.7 || bytes > survey.fill * (double)most_bytes)
        return false;
    bool scattered = !t->keeps_order && pk_is_scattered(t->A, size);
    if (!scattered && survey.reach * pk_csr_threads(t->context, t->A) > 0.75 * (double)t->A->rows)
        return false;
    use(t, NULL);
    if (scattered)
        reorder(t, true, size);
    pk_csr_view view = view_of(t);
    return use_half(t, pk_layout_blocks(t->context, &view, size));
}

static void choose(const tuning *t)
{
    const pk_csr *A = t->A;
    int64_t unpadded = unpadded_bytes(A);
    bool may_halve = !pk_is_complex(A->type) && unpadded > CACHED_BYTES;
    bool scattered = !t->keeps_order && pk_is_scattered(A, 1);
    int64_t to_beat = unpadded * 4 / 5;
    if (!scattered) {
        use_slices(t);
        if (!t->form->op || t->form->op->bytes < unpadded / 4)
            return; /* a stencil, whose slices repeat */
        to_beat = pk_min(to_beat, t->form->op->bytes * 4 / 5);
    }
    bool padded = !t->keeps_order && !scattered && is_padded(t->form->op, A);
    /* An order made for nodes of 3 would split nodes of 2. */
    if (may_halve && (try_blocks(t, 3, to_beat) || (!t->form->order && try_blocks(t, 2, to_beat))))
        return;
    if (may_halve && !scattered && !t->form->order &&
        pk_count_diagonals(A) * A->rows * pk_sizeof(A->type) <= to_beat) {
        use(t, NULL);
        if (use_half(t, pk_layout_diagonals(t->context, A)))
            return;
    }
    if (scattered || padded)
        reorder(t, scattered, 1);
    if (!t->form->op || t->form->order)
        use_slices(t);
}

static pk_form *create_form(pk_context *context)
{
    pk_form *form = pk_alloc_zeros(context, 1, sizeof *form);
    if (form)
        form->backend = context->backend;
    return form;
}

static pk_form *keep_if_whole(pk_context *context, pk_form *form, const pk_operator *borrowed)
{
    if (pk_ok(context))
        return form;
    pk_form_destroy(form, borrowed);
    return NULL;
}

pk_form *pk_tune_for_cpu(pk_context *context, const pk_csr *A, pk_layout *product, bool is_sliced)
{
    pk_form *form = create_form(context);
    if (form)
        choose(&(tuning){context, A, product, is_sliced, form, false});
    return keep_if_whole(context, form, &product->op);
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
    return keep_if_whole(context, form, product);
}

/* NULL unless the name is of a layout that stores half. */
static pk_layout *half_named(pk_context *context, const pk_csr_view *A, const char *name)
{
    if (strcmp(name, "diagonals") == 0)
        return pk_layout_diagonals(context, A->csr);
    if (strncmp(name, "blocks", strlen("blocks")) == 0)
        return pk_layout_blocks(context, A, name[strlen(name) - 1] - '0');
    return NULL;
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
    } else if (pk_ok(context) && !use_half(&t, half_named(context, &view, earlier->op->name))) {
        use_slices(&t);
    }
    return keep_if_whole(context, form, product);
}

pk_operator *pk_fixed_matrix(pk_context *context, const pk_csr *A, bool may_halve,
                             const char *layout)
{
    if (!pk_on_host(context))
        return pk_warps(context, &(pk_csr_view){.csr = A});
    pk_layout *half = layout ? half_named(context, &(pk_csr_view){.csr = A}, layout) : NULL;
    if (half)
        return &half->op;
    if (!may_halve || layout)
        return (pk_operator *)pk_layout_slices(context, &(pk_csr_view){.csr = A}, true);
    pk_form form = {0};
    pk_layout *rows = pk_layout_csr(context, A);
    if (rows)
        choose(&(tuning){context, A, rows, false, &form, true});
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
