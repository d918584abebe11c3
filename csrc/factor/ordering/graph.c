#include "factor/ordering/graph.h"

#include "core/memory.h"
#include "core/team.h"
#include "sparse/nodes.h"
#include "sparse/ordering.h"

#include <string.h>

/* Assemblers drop the zeros in a node's blocks, after which its rows differ. */
static const double LEAST_BLOCK_FILL = 0.8;

/* A's pattern, by blocks of `size` rows and columns. */
typedef struct {
    const pk_csr *A;
    int size;
    int64_t count;
    const int32_t *columns;
    int32_t *own_columns, *lengths;
    uint32_t *hashes;
    int32_t *leader; /* the first row with each row's pattern */
} pattern;

pk_graph pk_graph_alloc(pk_context *context, int64_t nodes, int64_t ends)
{
    if (ends > INT32_MAX / 2)
        pk_fail(context, PK_NO_MEMORY, "a graph of %lld entries is too large to factor",
                (long long)ends);
    return (pk_graph){.nodes = (int32_t)nodes,
                      .offsets = pk_alloc(context, nodes + 1, sizeof(int32_t)),
                      .neighbours = pk_alloc(context, ends + 1, sizeof(int32_t)),
                      .weights = pk_alloc_zeros(context, nodes, sizeof(int32_t))};
}

void pk_graph_free(pk_graph *graph)
{
    pk_free(graph->offsets);
    pk_free(graph->neighbours);
    pk_free(graph->weights);
    *graph = (pk_graph){0};
}

static int block_size(const pk_csr *A)
{
    static const int sizes[] = {6, 3, 2};
    for (int k = 0; k < 3; k++)
        if (A->rows > 0 && pk_block_fill(A, sizes[k]) >= LEAST_BLOCK_FILL)
            return sizes[k];
    return 1;
}

static const int32_t *row_of(const pattern *self, int64_t i)
{
    return self->columns + self->A->offsets[i * self->size];
}

static void read_row(pattern *self, int64_t i)
{
    int32_t length = 0;
    if (self->size > 1) {
        pk_node_walk walk = pk_node_walk_start(self->A, self->size, i);
        while (pk_node_walk_next(&walk))
            ((int32_t *)row_of(self, i))[length++] = (int32_t)walk.column;
    } else {
        length = (int32_t)(self->A->offsets[i + 1] - self->A->offsets[i]);
    }
    uint32_t hash = 0;
    for (const int32_t *column = row_of(self, i), *end = column + length; column < end; column++)
        hash += (uint32_t)*column * ((uint32_t)*column + 40503);
    self->lengths[i] = length;
    self->hashes[i] = hash;
}

/* Rows that hold their diagonals and have one pattern are neighbours, so each looks among its own.
 */
static void find_leaders(pk_team *team, void *argument)
{
    pattern *self = argument;
    pk_range rows = pk_team_share(team, self->count);
    for (int64_t i = rows.begin; i < rows.end; i++)
        read_row(self, i);
    pk_team_barrier(team);
    for (int64_t i = rows.begin; i < rows.end; i++) {
        const int32_t *row = row_of(self, i), length = self->lengths[i];
        self->leader[i] = (int32_t)i;
        for (const int32_t *j = row; j < row + length && *j < i && self->leader[i] == i; j++)
            if (self->hashes[*j] == self->hashes[i] && self->lengths[*j] == length &&
                !memcmp(row, row_of(self, *j), (size_t)length * sizeof *row))
                self->leader[i] = *j;
    }
}

/* Nodes are numbered as their rows come, or as `order` has them. Leaves each one's leader in
 * `rows`, and returns how many there are. */
static int32_t number_nodes(const pattern *self, const int32_t *order, int32_t *number,
                            int32_t *rows)
{
    int32_t count = 0;
    for (int64_t k = 0; k < self->count; k++) {
        int32_t i = order ? order[k * self->size] / self->size : (int32_t)k;
        if (self->leader[i] == i)
            rows[number[i] = count++] = i;
    }
    for (int64_t i = 0; i < self->count; i++)
        number[i] = number[self->leader[i]];
    return count;
}

/* Returns whether each edge has been found from both ends, by a hash that is 0 if so. */
static bool list_neighbours(const pattern *self, const int32_t *number, const int32_t *rows,
                            int32_t *last_seen, pk_graph *graph)
{
    uint64_t balance = 0;
    int32_t ends = graph->offsets[0] = 0;
    memset(last_seen, -1, (size_t)graph->nodes * sizeof *last_seen);
    for (int32_t node = 0; node < graph->nodes; node++) {
        if (node + 16 < graph->nodes) {
            __builtin_prefetch(&self->A->offsets[(int64_t)rows[node + 16] * self->size]);
            __builtin_prefetch(row_of(self, rows[node + 8]));
        }
        const int32_t *row = row_of(self, rows[node]);
        last_seen[node] = node;
        for (const int32_t *end = row + self->lengths[rows[node]]; row < end; row++) {
            int32_t other = graph->neighbours[ends] = number[*row];
            ends += last_seen[other] != node;
            last_seen[other] = node;
        }
        for (int32_t k = graph->offsets[node]; k < ends; k++) {
            int32_t other = graph->neighbours[k];
            uint64_t hash = pk_hash(pk_min(node, other) << 32 | pk_max(node, other));
            balance += node < other ? hash : -hash;
        }
        graph->offsets[node + 1] = ends;
    }
    return balance == 0;
}

/* Give every edge both directions. `work` has room for the nodes. */
static void symmetrise(pk_context *context, pk_graph *graph, int32_t *work)
{
    int32_t n = graph->nodes;
    pk_graph both = pk_graph_alloc(context, n, 2 * (int64_t)pk_graph_ends(graph));
    if (pk_ok(context)) {
        for (int32_t i = 0; i < n; i++)
            work[i] = graph->offsets[i + 1] - graph->offsets[i];
        for (int32_t k = 0; k < pk_graph_ends(graph); k++)
            work[graph->neighbours[k]]++;
        both.offsets[0] = 0;
        for (int32_t i = 0; i < n; i++) {
            both.offsets[i + 1] = both.offsets[i] + work[i];
            work[i] = both.offsets[i];
        }
        for (int32_t i = 0; i < n; i++)
            for (int32_t k = graph->offsets[i]; k < graph->offsets[i + 1]; k++) {
                both.neighbours[work[i]++] = graph->neighbours[k];
                both.neighbours[work[graph->neighbours[k]]++] = i;
            }
        memset(work, -1, (size_t)n * sizeof *work);
        for (int32_t i = 0, k = 0, ends = 0; i < n; both.offsets[++i] = ends)
            for (; k < both.offsets[i + 1]; k++) {
                int32_t j = both.neighbours[ends] = both.neighbours[k];
                ends += work[j] != i;
                work[j] = i;
            }
    }
    pk_graph_free(graph);
    *graph = both;
}

/* An ordering reads all over the graph, so it is much faster where neighbours are numbered alike.
 */
static int32_t *order_if_scattered(pk_context *context, const pk_csr *A, int size)
{
    int32_t *order = pk_is_scattered(A, size) ? pk_alloc(context, A->rows, sizeof *order) : NULL;
    if (order)
        pk_order_by_levels(context, A, size, order);
    return order;
}

pk_graph pk_graph_of(pk_context *context, const pk_csr *A, int32_t *node_of)
{
    pattern self = {.A = A, .size = block_size(A)};
    int64_t n = self.count = A->rows / self.size, ends = 0;
    if (self.size > 1)
        self.own_columns = pk_alloc(context, pk_csr_entries(A), sizeof *self.own_columns);
    self.columns = self.size > 1 ? self.own_columns : A->columns;
    int32_t *order = order_if_scattered(context, A, self.size);
    int32_t *arrays = pk_alloc(context, 5 * n, sizeof *arrays);
    pk_graph graph = {0};
    if (arrays) {
        int32_t *number = arrays, *rows = arrays + n, *work = arrays + 2 * n;
        self.hashes = (uint32_t *)work;
        self.lengths = arrays + 3 * n;
        self.leader = arrays + 4 * n;
        pk_run_on_host(context, pk_csr_threads(context, A), find_leaders, &self);
        int32_t nodes = number_nodes(&self, order, number, rows);
        for (int32_t node = 0; node < nodes; node++)
            ends += self.lengths[rows[node]];
        graph = pk_graph_alloc(context, nodes, ends);
        if (graph.weights && !list_neighbours(&self, number, rows, work, &graph))
            symmetrise(context, &graph, work);
        for (int64_t i = 0; graph.weights && i < A->rows; i++)
            graph.weights[node_of[i] = number[pk_node_of((int32_t)i, self.size)]]++;
    }
    pk_free(self.own_columns);
    pk_free(order);
    pk_free(arrays);
    return graph;
}
