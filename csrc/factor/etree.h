/* The elimination tree of a symmetric pattern, and the column counts of its factor. */
#ifndef PK_ETREE_H
#define PK_ETREE_H

#include "factor/ordering/graph.h"

/* The elimination tree of an order. Nodes are known by their places in it, which is a postorder. */
typedef struct {
    int32_t *order, *position;
    int32_t *parent; /* -1 for a root */
    int32_t *below;  /* the unknowns under a node's diagonal block in L */
    double entries, flops;
} pk_etree;

/* It takes the order over. */
pk_etree pk_etree_of(pk_context *context, const pk_graph *graph, int32_t *order);
void pk_etree_free(pk_etree *tree);

#endif
