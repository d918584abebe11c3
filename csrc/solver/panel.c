/* The classic recurrence for several columns at once, each in a lane of a panel.
 *
 * The driver works on one column, in the solver's own vectors. When it has to look at a lane, the
 * column is taken out of the panel, and put back if it goes on. */
#include "solver/panel.h"

#include "core/memory.h"

/* Columns alone keep their vectors in the cache for longer, so a panel must save this much. */
static const double LEAST_SAVING = 1.15;

enum { PASSES = 10 }; /* over panels, in a step */

struct pk_panel {
    pk_panels operators;
    const pk_operator *A, *M;
    pk_cg_vectors v;
    void *best; /* one column after another */
    int64_t bytes;
};

typedef struct {
    const pk_panel *panel;
    pk_solve *solves;
    int steps, threads;
    pk_cg_scalars result[PK_PANEL];
} advance;

/* One thread's copy of all that a step changes. */
typedef struct {
    pk_cg_panel step;
    pk_cg_scalars cg[PK_PANEL];
    const pk_kernels *kernels;
} lanes;

void pk_panel_destroy(pk_panel *panel, const pk_backend *backend)
{
    if (panel)
        pk_panels_free(&panel->operators, backend);
    pk_free(panel);
}

static pk_panel *create(pk_context *context, const pk_workspace *solver)
{
    pk_panel *panel = pk_alloc_zeros(context, 1, sizeof *panel);
    if (!panel)
        return NULL;
    panel->A = pk_on_panels(context, &panel->operators, solver->A);
    panel->M = pk_on_panels(context, &panel->operators, solver->M);
    if (pk_ok(context))
        panel->bytes = panel->A->bytes + (panel->M ? panel->M->bytes : 0) +
                       (PASSES + (panel->M ? 2 : 0)) * panel->A->rows * pk_sizeof(panel->A->type);
    return panel;
}

/* The same on every rank. */
static int fewest_that_pay(const pk_solve *solve, const pk_panel *panel)
{
    const pk_system *system = &solve->solver->system;
    const pk_operator *A = system->A, *M = system->M ? system->M : A;
    enum { TOGETHER, ALONE, PREFERRED, FOREIGN, TOTALS };
    double total[TOTALS + 1] = {panel ? (double)panel->bytes : 0,
                                (double)pk_recurrence_bytes(solve),
                                A->prefers_panels || M->prefers_panels, pk_either_is_foreign(A, M)};
    pk_add_ranks(solve->context, total, TOTALS);
    if (total[PREFERRED] > 0)
        return 2;
    double ratio = LEAST_SAVING * total[TOGETHER] / total[ALONE];
    return ratio < PK_PANEL && total[FOREIGN] == 0 ? (int)pk_max(2, (int64_t)ratio + 1)
                                                   : PK_PANEL + 1;
}

static void allocate(pk_space space, pk_panel *panel)
{
    void **vectors[] = {&panel->v.x, &panel->v.r,  &panel->v.p,
                        &panel->v.q, &panel->best, panel->M ? &panel->v.z : NULL};
    for (size_t k = 0; k < sizeof vectors / sizeof *vectors && vectors[k]; k++)
        *vectors[k] =
            pk_panels_keep_block(space.context, &panel->operators, pk_vector_alloc(space));
}

pk_panel *pk_panel_prepare(const pk_solve *solve, int columns)
{
    pk_workspace *solver = solve->solver;
    pk_context *context = solve->context;
    pk_space space = {context, solve->space.type, PK_PANEL * solve->space.n};
    if (columns < solver->fewest_lanes)
        return NULL;
    if (!solver->panel) {
        bool too_long = space.n > INT32_MAX / 4; /* to number its entries, ghosts and all */
        double unfit[2] = {too_long || !solver->A->on_panels};
        pk_add_ranks(context, unfit, 1);
        pk_panel *panel = unfit[0] > 0 ? NULL : create(context, solver);
        int fewest = unfit[0] > 0 ? PK_PANEL + 1 : fewest_that_pay(solve, panel);
        if (panel && columns >= fewest)
            allocate(space, panel);
        if (pk_agree(context))
            solver->fewest_lanes = fewest;
        if (!panel || context->failed || columns < fewest) {
            pk_panel_destroy(panel, solver->backend);
            return NULL;
        }
        panel->v.weights = solver->v.weights;
        solver->panel = panel;
    }
    pk_vector_zero(space, solver->panel->v.x);
    pk_vector_zero(space, solver->panel->v.r);
    pk_vector_zero(space, solver->panel->v.p);
    pk_vector_zero(space, solver->panel->v.q);
    if (solver->panel->v.z)
        pk_vector_zero(space, solver->panel->v.z);
    return solver->panel;
}

void pk_panel_put(pk_solve *solve)
{
    const pk_cg_vectors *own = &solve->solver->v, *v = &solve->panel->v;
    bool untouched = solve->iterations == 0 && solve->fresh; /* x and p are zero, as their lanes */
    if (solve->fresh)
        pk_recurrence_advance(solve, 0);
    pk_lane_put(solve->space, own->r, v->r, solve->lane);
    if (!untouched) {
        pk_lane_put(solve->space, own->x, v->x, solve->lane);
        pk_lane_put(solve->space, own->p, v->p, solve->lane);
    }
    solve->in_panel = true;
}

void pk_panel_take(pk_solve *solve)
{
    if (!solve->in_panel)
        return;
    const pk_cg_vectors *own = &solve->solver->v, *v = &solve->panel->v;
    pk_lane_get(solve->space, v->x, solve->lane, own->x);
    pk_lane_get(solve->space, v->p, solve->lane, own->p);
    if (solve->cg.halt != PK_CG_REACHED || solve->request->tests_scaled) /* or it is not needed */
        pk_lane_get(solve->space, v->r, solve->lane, own->r);
    if (solve->cg.halt == PK_CG_FLAT)
        pk_lane_get(solve->space, v->q, solve->lane, own->q);
    solve->in_panel = false;
}

void *pk_best_of(const pk_solve *solve)
{
    return solve->panel ? pk_at(solve->space.type, solve->panel->best, solve->lane * solve->space.n)
                        : solve->solver->best;
}

void pk_copy_to_best(const pk_solve *solve)
{
    if (solve->in_panel)
        pk_lane_get(solve->space, solve->panel->v.x, solve->lane, pk_best_of(solve));
    else
        pk_vector_copy(solve->space, solve->solver->v.x, pk_best_of(solve));
}

/* One sum serves all lanes. A lane that has its direction needs no r.z. */
static void apply_rule(pk_team *team, lanes *self, pk_cg_rule rule)
{
    bool sound = pk_team_sum(team, 2 * PK_PANEL);
    for (int k = 0; k < PK_PANEL; k++)
        if (!sound)
            self->cg[k].halt = PK_CG_FAILED;
        else if (rule == PK_CG_PQ || !self->cg[k].has_direction)
            pk_cg_apply_rule(&self->cg[k], rule, (double[]){team->sum[k], team->sum[PK_PANEL + k]});
}

static void turn(pk_team *team, pk_range rows, const void *state)
{
    const lanes *self = state;
    self->kernels->panel_direction(team, rows, &self->step);
}

static void measure(pk_team *team, pk_range rows, const void *state)
{
    const lanes *self = state;
    self->kernels->panel_dots(team, rows, self->step.v.p, self->step.v.q);
}

/* As classic_step. */
static void step(pk_team *team, const pk_panel *panel, lanes *self)
{
    const pk_operator *A = panel->A, *M = panel->M;
    const pk_cg_vectors *v = &panel->v;
    pk_lane_steps *next = &self->step.lanes;
    pk_range rows = pk_team_share(team, A->rows / PK_PANEL);
    if (M) {
        M->apply(M, team, v->r, v->z);
        pk_team_barrier(team);
        self->kernels->panel_dots(team, rows, v->r, v->z);
        apply_rule(team, self, M->definite ? PK_CG_RZ : PK_CG_RZ_ZZ);
        if (self->cg[0].halt == PK_CG_FAILED)
            return;
    }
    for (int k = 0; k < PK_PANEL; k++) {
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
    for (int k = 0; k < PK_PANEL; k++)
        next->deferred_q[k] = self->cg[k].halt ? 0 : self->cg[k].deferred_q;
    self->kernels->panel_residual(team, rows, &self->step);
    apply_rule(team, self, M ? PK_CG_RR : PK_CG_RR_RZ);
}

static bool any_halted(const pk_panel *panel, const lanes *self)
{
    for (int k = 0; k < PK_PANEL; k++)
        if (panel->operators.live[k] && self->cg[k].halt)
            return true;
    return false;
}

static void take_steps(pk_team *team, void *argument)
{
    advance *task = argument;
    const pk_panel *panel = task->panel;
    lanes self = {.step.v = panel->v, .kernels = pk_kernels_of(team, panel->A->type)};
    for (int k = 0; k < PK_PANEL; k++) {
        self.cg[k] =
            panel->operators.live[k] ? task->solves[k].cg : (pk_cg_scalars){.halt = PK_CG_REACHED};
        self.cg[k].log = team->index == 0 && panel->operators.live[k] ? task->solves[k].log : NULL;
        self.cg[k].steps = 0;
    }
    for (int made = 0; made < task->steps && !any_halted(panel, &self); made++)
        step(team, panel, &self);
    for (int k = 0; team->index == 0 && k < PK_PANEL; k++)
        task->result[k] = self.cg[k];
    if (team->index == 0)
        task->threads = team->size;
}

void pk_panel_advance(pk_panel *panel, pk_solve *solves, int count, int steps)
{
    pk_context *context = solves->context;
    for (int k = 0; k < PK_PANEL; k++)
        panel->operators.live[k] = k < count && solves[k].reason == PK_UNDECIDED;
    bool foreign = pk_either_is_foreign(panel->A, panel->M);
    advance task = {.panel = panel, .solves = solves, .steps = steps};
    pk_run(context, foreign ? 1 : pk_threads_for(context, panel->bytes), take_steps, &task);
    for (int k = 0; k < count; k++)
        if (panel->operators.live[k]) {
            solves[k].cg = task.result[k];
            solves[k].threads = task.threads;
            solves[k].shared_steps += task.result[k].steps;
        }
}
