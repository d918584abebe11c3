/* The quotient graph of an elimination (George and Liu, 1980).
 *
 * An eliminated node becomes an element, whose list is its clique. The list of any other node, a
 * variable, has its elements and then the variables that no element joins it to. */
#ifndef PK_QUOTIENT_H
#define PK_QUOTIENT_H

#include "factor/ordering/graph.h"

enum {
    PK_NO_NODE = -1,
    PK_INTERFACE = UINT8_MAX /* the stage of a node that has a neighbour in another part */
};

typedef struct {
    int32_t start, length, elements; /* of its list; `start` is PK_NO_NODE once it has none */
    int32_t weight; /* 0 if it is not a variable, and negated while it is in the new clique */
    int32_t degree; /* a bound on a variable's; the weight of an element's clique */
    int32_t mark;   /* 0 for an absorbed element; else see `weigh_elements` */
    /* A variable's bucket, whose first has ~key before it; or its chain by hash. An element's
     * `next` is the pivot that has absorbed it. */
    int32_t next, previous;
} pk_quotient_node;

/* It touches the nodes from `begin` to `end` alone, so several may work on one graph at once. */
typedef struct {
    const pk_graph *graph;
    pk_quotient_node *nodes;
    int32_t *follower, *last_follower; /* the nodes that have merged into each */
    int32_t begin, end;
    const uint8_t *stages; /* or NULL */
    int stage;
    int32_t *lists, used, capacity;
    int32_t *buckets, least, keys;
    int32_t *by_hash;
    int32_t flag, heaviest; /* marks from `flag` up are this pivot's; of any clique so far */
    int32_t weight_left;
    int64_t steps;
} pk_quotient;

/* The pivot, with all that is eliminated beside it, and its clique. */
typedef struct {
    int32_t node, weight;
    int32_t *clique, length, clique_weight;
} pk_pivot;

/* Make room to eliminate in, for lists of this length in all, which the caller then writes. */
bool pk_quotient_open(pk_context *context, pk_quotient *q, int64_t length);

/* Eliminate the best variable of the earliest stage. There must be one. */
pk_pivot pk_quotient_eliminate(pk_quotient *q);

/* Bring the lists to the front, and forget the marks, so that another can go on from here. */
void pk_quotient_settle(pk_quotient *q);
void pk_quotient_close(pk_quotient *q);

#endif
