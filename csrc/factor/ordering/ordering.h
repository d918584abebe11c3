/* The choice of a fill-reducing order for a symmetric pattern. */
#ifndef PK_FACTOR_ORDERING_H
#define PK_FACTOR_ORDERING_H

#include "factor/etree.h"

/* By which the unknowns were ordered. */
typedef enum { PK_NO_ORDER, PK_NATURAL, PK_MINIMUM_DEGREE, PK_DISSECTION } pk_order_method;

const char *pk_order_method_name(pk_order_method method);

/* A good order of a matrix's nodes: enough to tell the factor's size and work. */
typedef struct {
    pk_order_method method;
    int64_t n;
    int32_t *node_of;
    pk_graph graph;
    pk_etree tree;
    double least_flops; /* that more effort might reach; infinite if it has given up */
} pk_ordering;

/* There is no order if it has given up, or cannot reach `useful_flops`. */
pk_ordering pk_ordering_of(pk_context *context, const pk_csr *A, pk_effort most,
                           double useful_flops);
pk_ordering pk_dense_ordering(pk_context *context, int64_t n);
void pk_ordering_free(pk_ordering *ordering);

#endif
