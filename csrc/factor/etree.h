/* The elimination tree of a symmetric pattern, and the column counts of its factor. */
#ifndef PK_ETREE_H
#define PK_ETREE_H

#include "factor/ordering/graph.h"

/* An order and its tree, in which a column's rows are among its parent's: the elimination tree, or
 * any other assembly tree. Nodes are known by their places in the order. */
typedef struct {
    int32_t *order, *position;
    int32_t *parent; /* -1 for a root */
    int32_t *below;  /* the unknowns under a node's diagonal block in L */
    double entries, flops;
} pk_etree;

/* It has all its arrays, or none. */
pk_etree pk_etree_alloc(pk_context *context, int64_t nodes);

/* Fill in the other arrays from `order`. */
void pk_etree_find(pk_context *context, const pk_graph *graph, pk_etree *tree);

/* Renumber in postorder, and add up the entries and flops. After an error, or if it has no arrays,
 * it is left with none, and with infinite flops. */
void pk_etree_finish(pk_context *context, const pk_graph *graph, pk_etree *tree);
void pk_etree_free(pk_etree *tree);

#endif
