/* A matrix seen as blocks: a node is `size` consecutive unknowns. */
#ifndef PK_NODES_H
#define PK_NODES_H

#include "core/formats.h"

enum { PK_MAX_NODE = 16 };

/* Walks along the rows of one node, a block at a time. */
typedef struct {
    const pk_csr *A;
    int size;
    const int64_t *ends;
    int64_t column;              /* the node whose block this is */
    pk_range block[PK_MAX_NODE]; /* its entries in each row */
} pk_node_walk;

/* column / size, with no division for the common sizes */
static inline int32_t pk_node_of(int32_t column, int size)
{
    return size == 1 ? column : size == 2 ? column / 2 : size == 3 ? column / 3 : column / size;
}

static inline pk_node_walk pk_node_walk_start(const pk_csr *A, int size, int64_t node)
{
    pk_node_walk walk;
    walk.A = A;
    walk.size = size;
    walk.ends = A->offsets + node * size + 1;
    for (int r = 0; r < size; r++)
        walk.block[r].end = A->offsets[node * size + r];
    return walk;
}

static inline bool pk_node_walk_next(pk_node_walk *walk)
{
    const int32_t *columns = walk->A->columns;
    int32_t least = INT32_MAX;
    for (int r = 0; r < walk->size; r++)
        if (walk->block[r].end < walk->ends[r] && columns[walk->block[r].end] < least)
            least = columns[walk->block[r].end];
    walk->column = pk_node_of(least, walk->size);
    for (int r = 0; r < walk->size; r++) {
        int64_t k = walk->block[r].begin = walk->block[r].end;
        int64_t end = pk_min(k + walk->size, walk->ends[r]); /* right if the block is full */
        while (end > k && columns[end - 1] >= (walk->column + 1) * walk->size)
            end--;
        walk->block[r].end = end;
    }
    return least != INT32_MAX;
}

/* The share of a block's entries that are stored, in a sample; 0 if size does not divide A. */
double pk_block_fill(const pk_csr *A, int size);

/* The node sizes to look for, the largest first; and whether A's blocks of one are nearly full. */
enum { PK_NODE_SIZES = 3 };
static const int pk_node_sizes[PK_NODE_SIZES] = {6, 3, 2};

static inline bool pk_has_nodes(const pk_csr *A, int size)
{
    return pk_block_fill(A, size) >= 0.85;
}

#endif
