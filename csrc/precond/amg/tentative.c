/* On each aggregate B = Q R, where R is the Cholesky factor of B^T W B and W weighs each unknown by
 * its diagonal entry. So Q = B R^-1 need never be stored, and R is the coarse level's B. */
#include "core/memory.h"
#include "precond/amg/amg.h"
#include "sparse/nodes.h"

#include <math.h>
#include <string.h>

static const double DEPENDENT = 1e-12; /* of a vector's square is left by the others */
enum { SWEEPS = 3 };

typedef struct {
    const pk_amg_grid *grid;
    pk_amg_tentative *Q;
    int64_t aggregates;
    int64_t *first; /* of each aggregate's members */
    int32_t *members;
} factoring;

/* In place, on the upper triangle. A dependent vector gets a zero row. */
static void factor(int m, double *R)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i <= j; i++) {
            double rest = R[i * m + j];
            for (int k = 0; k < i; k++)
                rest -= R[k * m + i] * R[k * m + j];
            if (i < j)
                R[i * m + j] = R[i * m + i] > 0 ? rest / R[i * m + i] : 0;
            else
                R[j * m + j] = rest > DEPENDENT * R[j * m + j] ? sqrt(rest) : 0;
        }
}

/* T = R^-T */
static void invert(int m, const double *R, double *T)
{
    memset(T, 0, (size_t)m * m * sizeof *T);
    for (int j = 0; j < m; j++)
        for (int i = j; i >= 0 && R[j * m + j] > 0; i--) {
            double rest = i == j;
            for (int k = i + 1; k <= j; k++)
                rest -= R[i * m + k] * T[j * m + k];
            T[j * m + i] = R[i * m + i] > 0 ? rest / R[i * m + i] : 0;
        }
}

static void rotate(int m, double cosine, double sine, double *restrict p, double *restrict q)
{
    for (int k = 0; k < m; k++) {
        double first = p[k];
        p[k] = cosine * first + sine * q[k];
        q[k] = cosine * q[k] - sine * first;
    }
}

/* Turn the columns of Q past the exact ones, until those that are kept hold the most of B: they are
 * then its leading singular vectors. Each of Jacobi's rotations leaves row p the longer. */
static void concentrate(const pk_amg_modes *modes, double *R, double *T)
{
    int m = modes->count;
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int p = modes->exact; p < modes->kept; p++)
            for (int q = modes->kept; q < m; q++) {
                double difference = 0, cross = 0;
                for (int k = modes->exact; k < m; k++) {
                    difference += R[p * m + k] * R[p * m + k] - R[q * m + k] * R[q * m + k];
                    cross += 2 * R[p * m + k] * R[q * m + k];
                }
                double length = sqrt(difference * difference + cross * cross);
                if (!(length > 0 && length < INFINITY))
                    continue;
                double cosine = sqrt((1 + fmax(-1, fmin(1, difference / length))) / 2);
                double sine = copysign(sqrt(1 - cosine * cosine), cross);
                rotate(m, cosine, sine, R + p * m, R + q * m);
                rotate(m, cosine, sine, T + p * m, T + q * m);
            }
}

/* The upper triangle of B^T W B, where W's largest entry is 1. */
static void sum_products(const factoring *task, int64_t aggregate, double *G)
{
    const double *diagonal = task->grid->diagonal;
    int size = task->grid->node_size, m = task->grid->modes.count;
    pk_range unknowns = {task->first[aggregate] * size, task->first[aggregate + 1] * size};
    double largest = 0;
    memset(G, 0, (size_t)m * m * sizeof *G);
    for (int64_t k = unknowns.begin; k < unknowns.end; k++)
        largest = fmax(largest, diagonal[(int64_t)task->members[k / size] * size + k % size]);
    for (int64_t k = unknowns.begin; largest > 0 && k < unknowns.end; k++) {
        int64_t row = (int64_t)task->members[k / size] * size + k % size;
        const double *b = task->Q->B + row * m;
        double weight = fmax(0, diagonal[row] / largest);
        for (int i = 0; i < m; i++)
            for (int j = i; j < m; j++)
                G[i * m + j] += weight * b[i] * b[j];
    }
}

static void factor_aggregates(pk_team *team, void *argument)
{
    const factoring *task = argument;
    const pk_amg_modes *modes = &task->grid->modes;
    int m = modes->count;
    size_t kept_bytes = (size_t)modes->kept * m * sizeof(double);
    pk_range mine = pk_team_share(team, task->aggregates);
    for (int64_t a = mine.begin; a < mine.end && (a % 256 || pk_team_poll(team)); a++) {
        double R[PK_MAX_NODE * PK_MAX_NODE], T[PK_MAX_NODE * PK_MAX_NODE];
        sum_products(task, a, R);
        factor(m, R);
        invert(m, R, T);
        concentrate(modes, R, T);
        memcpy(task->Q->coarse.values + a * modes->kept * m, R, kept_bytes);
        memcpy(task->Q->T + a * modes->kept * m, T, kept_bytes);
    }
}

static void factor_modes(pk_context *context, const pk_amg_grid *grid, int64_t count,
                         pk_amg_tentative *Q)
{
    int64_t nodes = pk_amg_nodes(grid).count;
    factoring task = {grid, Q, count, pk_alloc_zeros(context, count + 2, sizeof *task.first), NULL};
    task.members = pk_alloc(context, nodes, sizeof *task.members);
    if (task.members) {
        int64_t *next = task.first + 1; /* a's cursor, which ends as a + 1's first */
        for (int64_t i = 0; i < nodes; i++)
            next[Q->aggregate_of[i] + 1] += Q->aggregate_of[i] >= 0;
        for (int64_t a = 0; a < count; a++)
            next[a + 1] += next[a];
        for (int32_t i = 0; i < nodes; i++)
            if (Q->aggregate_of[i] >= 0)
                task.members[next[Q->aggregate_of[i]]++] = i;
    }
    pk_run_on_host(context, pk_csr_threads(context, &grid->A.csr), factor_aggregates, &task);
    pk_free(task.first);
    pk_free(task.members);
}

/* From the aggregates' global numbers, for the own nodes and then the ghosts. */
static void number_locally(pk_context *context, const int64_t *global, int64_t nodes, pk_share own,
                           pk_amg_tentative *Q)
{
    Q->remote = pk_alloc(context, nodes, sizeof *Q->remote);
    Q->aggregate_of = pk_alloc(context, nodes, sizeof *Q->aggregate_of);
    if (!Q->aggregate_of)
        return;
    for (int64_t i = 0; pk_has_ranks(context) && i < nodes; i++)
        if (global[i] >= 0 && !pk_is_own(own, global[i]))
            Q->remote[Q->remote_count++] = global[i];
    Q->remote_count = pk_sort_numbers(Q->remote, Q->remote_count);
    Q->aggregates = own.count + Q->remote_count;
    for (int64_t i = 0; i < nodes; i++)
        if (global[i] < 0 || pk_is_own(own, global[i]))
            Q->aggregate_of[i] = (int32_t)(global[i] < 0 ? -1 : global[i] - own.first);
        else
            Q->aggregate_of[i] =
                (int32_t)(own.count + pk_place_of_number(Q->remote, Q->remote_count, global[i]));
}

pk_amg_tentative pk_amg_tentative_create(pk_context *context, const pk_amg_grid *grid,
                                         const double *B, const pk_amg_aggregates *aggregates,
                                         const pk_route *route)
{
    pk_amg_tentative Q = {.B = B, .coarse = grid->modes};
    pk_share own = aggregates->own;
    int64_t each = (int64_t)Q.coarse.kept * Q.coarse.count;
    int64_t *all =
        route ? pk_route_extend(context, route, aggregates->of_node, aggregates->nodes, sizeof *all)
              : NULL;
    number_locally(context, route ? all : aggregates->of_node, grid->A.csr.cols / grid->node_size,
                   own, &Q);
    pk_free(all);

    Q.coarse.give_scaling = false;
    Q.coarse.values = pk_alloc(context, own.count * each, sizeof(double));
    if (each == 1) { /* Q = B: the couplings then keep their meaning on every level */
        for (int64_t a = 0; Q.coarse.values && a < own.count; a++)
            Q.coarse.values[a] = 1;
        return Q;
    }
    double *T = Q.T = pk_alloc(context, own.count * each, sizeof *T);
    factor_modes(context, grid, own.count, &Q);
    if (route) {
        pk_route owners = pk_route_create(context, own, Q.remote, Q.remote_count);
        Q.T = pk_route_extend(context, &owners, T, own.count, each * (int64_t)sizeof *T);
        pk_route_free(&owners);
        pk_free(T);
    }
    return Q;
}

void pk_amg_tentative_free(pk_amg_tentative *Q)
{
    pk_free(Q->aggregate_of);
    pk_free(Q->remote);
    pk_free(Q->T);
    pk_free(Q->coarse.values);
}
