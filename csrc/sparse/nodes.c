#include "sparse/nodes.h"

#include <math.h>

enum { SAMPLES = 64, MOST_BLOCKS = 256 };

double pk_block_fill(const pk_csr *A, int size)
{
    int64_t nodes = A->rows / size;
    double entries = 0, blocks = 0;
    for (int64_t sample = 0; A->rows % size == 0 && sample < pk_min(SAMPLES, nodes); sample++) {
        int64_t node = (int64_t)((pk_noise(sample) + 1) / 2 * (double)nodes);
        pk_node_walk walk = pk_node_walk_start(A, size, node);
        for (int count = 0; count < MOST_BLOCKS && pk_node_walk_next(&walk); count++, blocks++)
            for (int r = 0; r < size; r++)
                entries += (double)(walk.block[r].end - walk.block[r].begin);
    }
    return entries / fmax(1, blocks * size * size);
}
