#include "solver/block.h"

#include "core/memory.h"
#include "solver/polish.h"

/* A block holds its columns row after row, padded with zeros to whole multivectors. */
typedef struct {
    pk_space space;
    int count, width;
    double *b, *x, *r; /* b becomes M r */
} block;

static bool suits(const pk_stage *stage, int count, const pk_request *request)
{
    const pk_system *system = &stage->system;
    return count > PK_WIDTH && system->M_is_complete && system->M->multiply_columns &&
           system->A->on_multivectors && system->A->type == PK_FLOAT64 && !pk_is_singular(system) &&
           !system->fixed_rows && !request->has_guess && !request->guess_is_Mb &&
           !request->observer.iterate && !(request->callers_maxiter && request->maxiter == 0);
}

/* r = b - A x, a multivector at a time */
static void subtract_products(const pk_operator *A, const block *self)
{
    pk_context *context = self->space.context;
    int64_t n = self->space.n;
    pk_multi_forms forms = {0};
    const pk_operator *wide = pk_on_multivectors(context, &forms, A);
    double *x = pk_alloc(context, 2 * n * PK_WIDTH, sizeof *x);
    for (int first = 0; first < self->width && pk_poll(context); first += PK_WIDTH) {
        double *y = x + n * PK_WIDTH;
        for (int64_t k = 0; k < n * PK_WIDTH; k++)
            x[k] = self->x[k / PK_WIDTH * self->width + first + k % PK_WIDTH];
        pk_operator_multiply(context, wide, x, y);
        for (int64_t k = 0; k < n * PK_WIDTH; k++) {
            int64_t at = k / PK_WIDTH * self->width + first + k % PK_WIDTH;
            self->r[at] = self->b[at] - y[k];
        }
    }
    pk_free(x);
    pk_forms_free(&forms, context->backend);
}

/* The norm of each column, with its rows times `scales` if there are any. */
static void measure(const block *self, const double *columns, const double *scales, double *norms)
{

    for (int64_t i = 0; i < self->space.n; i++)
        for (int c = 0; c < self->width; c++) {
            double entry = columns[i * self->width + c] * (scales ? scales[i] : 1);
            norms[c] += entry * entry;
        }
    for (int c = 0; c < self->width; c++)
        norms[c] = sqrt(norms[c]);
}

/* Squares are summed as they are, so a column of an extreme scale is left to the iteration. */
static bool is_moderate(double norm)
{
    return 0x1p-400 < norm && norm < 0x1p400;
}

void pk_solve_block(pk_context *context, pk_stage *stage, int count, const pk_request *requests,
                    pk_history *histories, pk_outcome *outcomes)
{
    if (!suits(stage, count, requests) || !stage->work)
        return;
    const pk_operator *A = stage->system.A, *M = stage->system.M;
    const double *scales = stage->work->row_scales;
    int64_t n = A->rows, width = pk_ceil_div(count, PK_WIDTH) * PK_WIDTH;
    block self = {{context, A->type, n},
                  count,
                  (int)width,
                  .b = pk_alloc(context, 3 * n * width, sizeof(double))};
    if (!self.b)
        return;
    self.x = self.b + n * width;
    self.r = self.x + n * width;
    for (int64_t i = 0; i < n; i++)
        for (int c = 0; c < width; c++)
            self.b[i * width + c] = c < count ? ((const double *)requests[c].b)[i] : 0;

    enum { B, SCALED_B, X, R, SCALED_R, ERROR, NORMS };
    double norms[NORMS][PK_BLOCK_COLUMNS] = {{0}};
    measure(&self, self.b, NULL, norms[B]);
    measure(&self, self.b, scales, norms[SCALED_B]);
    M->multiply_columns(M, context, width, self.b, self.x);
    subtract_products(A, &self);
    if (pk_ok(context))
        M->multiply_columns(M, context, width, self.r, self.b);
    if (pk_ok(context)) {
        measure(&self, self.x, NULL, norms[X]);
        measure(&self, self.r, NULL, norms[R]);
        measure(&self, self.r, scales, norms[SCALED_R]);
        measure(&self, self.b, NULL, norms[ERROR]);
    }

    for (int c = 0; c < count && pk_ok(context); c++) {
        histories[c].count = 0;
        pk_solution x = {.request = &requests[c],
                         .it = {.space = self.space, .work = stage->work, .history = &histories[c]},
                         .at_zero = {norms[B][c], norms[SCALED_B][c], 0, false},
                         .at_x = {norms[R][c], norms[SCALED_R][c], norms[X][c], true},
                         .tolerance =
                             pk_tolerance(norms[B][c], requests[c].rtol, requests[c].atol)};
        if (!is_moderate(x.at_zero.r) || !is_moderate(x.at_zero.scaled_r) ||
            !is_moderate(x.at_x.x) || !pk_passes_at_once(&x, norms[ERROR][c]))
            continue;
        for (int64_t i = 0; i < n; i++)
            ((double *)requests[c].x)[i] = self.x[i * width + c];
        pk_iteration_record_start(&x.it, 1);
        pk_iteration_record(&x.it, (pk_step){x.at_x.r / x.at_zero.r, stage->method->is_cg, 0});
        outcomes[c] = (pk_outcome){.reason = PK_CONVERGED,
                                   .iterations = 1,
                                   .shared = 1,
                                   .residual = x.at_x.r / x.at_zero.r,
                                   .scaled_residual = x.at_x.scaled_r / x.at_zero.scaled_r,
                                   .error = requests[c].promises_answer
                                                ? PK_ERROR_MARGIN * norms[ERROR][c] / x.at_x.x
                                                : NAN,
                                   .threads = pk_threads_for(context, M->bytes),
                                   .layout = A->name,
                                   .bytes = A->bytes + M->bytes,
                                   .history = histories[c].steps,
                                   .stages = {{pk_stage_name(stage), 1, stage->method->name}},
                                   .stage_count = 1};
    }
    pk_free(self.b);
}
