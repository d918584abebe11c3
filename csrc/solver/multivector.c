/* The classic recurrence for several columns at once, each in a lane of a multivector.
 *
 * The driver works on one column, in the solver's own vectors. When it has to look at a lane, the
 * column is taken out of the multivector, and put back if it goes on. */
#include "solver/multivector.h"

#include "core/memory.h"

/* Columns alone keep their vectors in the cache for longer, so a multivector must save this much.
 */
static const double LEAST_SAVING = 1.15;

enum { PASSES = 10 }; /* over multivectors, in a step */

struct pk_multivector {
    pk_multi_forms operators;
    const pk_operator *A, *M;
    pk_cg_vectors v;
    void *best; /* one column after another */
    int64_t bytes;
};

typedef struct {
    const pk_multivector *multivector;
    pk_solve *solves;
    int steps, threads;
    pk_cg_scalars result[PK_WIDTH];
} advance;

/* One thread's copy of all that a step changes. */
typedef struct {
    pk_cg_multivector step;
    pk_cg_scalars cg[PK_WIDTH];
    const pk_kernels *kernels;
} lanes;

void pk_multi_destroy(pk_multivector *multivector, const pk_backend *backend)
{
    if (multivector)
        pk_forms_free(&multivector->operators, backend);
    pk_free(multivector);
}

static pk_multivector *create(pk_context *context, const pk_workspace *solver)
{
    pk_multivector *multivector = pk_alloc_zeros(context, 1, sizeof *multivector);
    if (!multivector)
        return NULL;
    multivector->A = pk_on_multivectors(context, &multivector->operators, solver->A);
    multivector->M = pk_on_multivectors(context, &multivector->operators, solver->M);
    if (pk_ok(context))
        multivector->bytes = multivector->A->bytes + (multivector->M ? multivector->M->bytes : 0) +
                             (PASSES + (multivector->M ? 2 : 0)) * multivector->A->rows *
                                 pk_sizeof(multivector->A->type);
    return multivector;
}

/* The same on every rank. */
static int fewest_that_pay(const pk_solve *solve, const pk_multivector *multivector)
{
    const pk_system *system = &solve->solver->system;
    const pk_operator *A = system->A, *M = system->M ? system->M : A;
    enum { TOGETHER, ALONE, PREFERRED, FOREIGN, TOTALS };
    double total[TOTALS + 1] = {
        multivector ? (double)multivector->bytes : 0, (double)pk_recurrence_bytes(solve),
        A->prefers_multivectors || M->prefers_multivectors, pk_either_calls_user(A, M)};
    pk_add_ranks(solve->context, total, TOTALS);
    if (total[PREFERRED] > 0)
        return 2;
    double ratio = LEAST_SAVING * total[TOGETHER] / total[ALONE];
    return ratio < PK_WIDTH && total[FOREIGN] == 0 ? (int)pk_max(2, (int64_t)ratio + 1)
                                                   : PK_WIDTH + 1;
}

static void allocate(pk_space space, pk_multivector *multivector)
{
    void **vectors[] = {&multivector->v.x,  &multivector->v.r,
                        &multivector->v.p,  &multivector->v.q,
                        &multivector->best, multivector->M ? &multivector->v.z : NULL};
    for (size_t k = 0; k < sizeof vectors / sizeof *vectors && vectors[k]; k++)
        *vectors[k] =
            pk_forms_keep_block(space.context, &multivector->operators, pk_vector_alloc(space));
}

pk_multivector *pk_multi_prepare(const pk_solve *solve, int columns)
{
    pk_workspace *solver = solve->solver;
    pk_context *context = solve->context;
    pk_space space = {context, solve->space.type, PK_WIDTH * solve->space.n};
    if (columns < solver->fewest_columns)
        return NULL;
    if (!solver->multivector) {
        bool too_long = space.n > INT32_MAX / 4; /* to number its entries, ghosts and all */
        double unfit[2] = {too_long || !solver->A->on_multivectors};
        pk_add_ranks(context, unfit, 1);
        pk_multivector *multivector = unfit[0] > 0 ? NULL : create(context, solver);
        int fewest = unfit[0] > 0 ? PK_WIDTH + 1 : fewest_that_pay(solve, multivector);
        if (multivector && columns >= fewest)
            allocate(space, multivector);
        if (pk_agree(context))
            solver->fewest_columns = fewest;
        if (!multivector || context->failed || columns < fewest) {
            pk_multi_destroy(multivector, solver->backend);
            return NULL;
        }
        multivector->v.inverse_diagonal = solver->v.inverse_diagonal;
        solver->multivector = multivector;
    }
    pk_vector_zero(space, solver->multivector->v.x);
    pk_vector_zero(space, solver->multivector->v.r);
    pk_vector_zero(space, solver->multivector->v.p);
    pk_vector_zero(space, solver->multivector->v.q);
    if (solver->multivector->v.z)
        pk_vector_zero(space, solver->multivector->v.z);
    return solver->multivector;
}

void pk_multi_put(pk_solve *solve)
{
    const pk_cg_vectors *own = &solve->solver->v, *v = &solve->multivector->v;
    bool untouched = solve->iterations == 0 && solve->fresh; /* x and p are zero, as their lanes */
    if (solve->fresh)
        pk_recurrence_advance(solve, 0);
    pk_column_put(solve->space, own->r, v->r, solve->lane);
    if (!untouched) {
        pk_column_put(solve->space, own->x, v->x, solve->lane);
        pk_column_put(solve->space, own->p, v->p, solve->lane);
    }
    solve->in_multivector = true;
}

void pk_multi_take(pk_solve *solve)
{
    if (!solve->in_multivector)
        return;
    const pk_cg_vectors *own = &solve->solver->v, *v = &solve->multivector->v;
    pk_column_get(solve->space, v->x, solve->lane, own->x);
    pk_column_get(solve->space, v->p, solve->lane, own->p);
    if (solve->cg.halt != PK_CG_REACHED || solve->request->tests_scaled) /* or it is not needed */
        pk_column_get(solve->space, v->r, solve->lane, own->r);
    if (solve->cg.halt == PK_CG_FLAT)
        pk_column_get(solve->space, v->q, solve->lane, own->q);
    solve->in_multivector = false;
}

void *pk_best_of(const pk_solve *solve)
{
    return solve->multivector
               ? pk_at(solve->space.type, solve->multivector->best, solve->lane * solve->space.n)
               : solve->solver->best;
}

void pk_copy_to_best(const pk_solve *solve)
{
    if (solve->in_multivector)
        pk_column_get(solve->space, solve->multivector->v.x, solve->lane, pk_best_of(solve));
    else
        pk_vector_copy(solve->space, solve->solver->v.x, pk_best_of(solve));
}

/* One sum serves all lanes. A lane that has its direction needs no r.z. */
static void apply_rule(pk_team *team, lanes *self, pk_cg_rule rule)
{
    bool sound = pk_team_sum(team, 2 * PK_WIDTH);
    for (int k = 0; k < PK_WIDTH; k++)
        if (!sound)
            self->cg[k].halt = PK_CG_FAILED;
        else if (rule == PK_CG_PQ || !self->cg[k].has_direction)
            pk_cg_apply_rule(&self->cg[k], rule, (double[]){team->sum[k], team->sum[PK_WIDTH + k]});
}

static void turn(pk_team *team, pk_range rows, const void *state)
{
    const lanes *self = state;
    self->kernels->multi_direction(team, rows, &self->step);
}

static void measure(pk_team *team, pk_range rows, const void *state)
{
    const lanes *self = state;
    self->kernels->multi_dots(team, rows, self->step.v.p, self->step.v.q);
}

/* As classic_step. */
static void step(pk_team *team, const pk_multivector *multivector, lanes *self)
{
    const pk_operator *A = multivector->A, *M = multivector->M;
    const pk_cg_vectors *v = &multivector->v;
    pk_column_steps *next = &self->step.columns;
    pk_range rows = pk_team_share(team, A->rows / PK_WIDTH);
    if (M) {
        M->apply(M, team, v->r, v->z);
        pk_team_barrier(team);
        self->kernels->multi_dots(team, rows, v->r, v->z);
        apply_rule(team, self, M->definite ? PK_CG_RZ : PK_CG_RZ_ZZ);
        if (self->cg[0].halt == PK_CG_FAILED)
            return;
    }
    for (int k = 0; k < PK_WIDTH; k++) {
        bool updates_p = !self->cg[k].halt && !self->cg[k].has_direction;
        next->updates_p[k] = updates_p;
        next->deferred_p[k] = updates_p ? self->cg[k].deferred_p : 0;
        next->beta[k] = updates_p ? self->cg[k].beta : 1;
    }
    if (A->sweep) {
        A->sweep(A, team, &(pk_fusion){turn, measure, self}, v->p, v->q);
    } else {
        turn(team, rows, self);
        pk_team_barrier(team);
        A->apply(A, team, v->p, v->q);
        pk_team_barrier(team);
        measure(team, rows, self);
    }
    apply_rule(team, self, PK_CG_PQ);
    if (self->cg[0].halt == PK_CG_FAILED)
        return;
    for (int k = 0; k < PK_WIDTH; k++)
        next->deferred_q[k] = self->cg[k].halt ? 0 : self->cg[k].deferred_q;
    self->kernels->multi_residual(team, rows, &self->step);
    apply_rule(team, self, M ? PK_CG_RR : PK_CG_RR_RZ);
}

static bool any_halted(const pk_multivector *multivector, const lanes *self)
{
    for (int k = 0; k < PK_WIDTH; k++)
        if (multivector->operators.live[k] && self->cg[k].halt)
            return true;
    return false;
}

static void take_steps(pk_team *team, void *argument)
{
    advance *task = argument;
    const pk_multivector *multivector = task->multivector;
    lanes self = {.step.v = multivector->v, .kernels = pk_kernels_of(team, multivector->A->type)};
    for (int k = 0; k < PK_WIDTH; k++) {
        self.cg[k] = multivector->operators.live[k] ? task->solves[k].cg
                                                    : (pk_cg_scalars){.halt = PK_CG_REACHED};
        self.cg[k].log =
            team->index == 0 && multivector->operators.live[k] ? task->solves[k].log : NULL;
        self.cg[k].steps = 0;
    }
    for (int made = 0; made < task->steps && !any_halted(multivector, &self); made++)
        step(team, multivector, &self);
    for (int k = 0; team->index == 0 && k < PK_WIDTH; k++)
        task->result[k] = self.cg[k];
    if (team->index == 0)
        task->threads = team->size;
}

void pk_multi_advance(pk_multivector *multivector, pk_solve *solves, int count, int steps)
{
    pk_context *context = solves->context;
    for (int k = 0; k < PK_WIDTH; k++)
        multivector->operators.live[k] = k < count && solves[k].reason == PK_UNDECIDED;
    bool calls_user = pk_either_calls_user(multivector->A, multivector->M);
    advance task = {.multivector = multivector, .solves = solves, .steps = steps};
    pk_run(context, calls_user ? 1 : pk_threads_for(context, multivector->bytes), take_steps,
           &task);
    for (int k = 0; k < count; k++)
        if (multivector->operators.live[k]) {
            solves[k].cg = task.result[k];
            solves[k].threads = task.threads;
            solves[k].shared_steps += task.result[k].steps;
        }
}
