#include "sparse/nodes.h"

#include <math.h>

enum { SAMPLES = 64, MOST_BLOCKS = 256 };

pk_node_survey pk_survey_nodes(const pk_csr *A, int size)
{
    int64_t nodes = A->rows / size, samples = pk_min(SAMPLES, nodes);
    double entries = 0, blocks = 0, reach = 0;
    if (A->rows % size || nodes == 0)
        return (pk_node_survey){0, 0};
    for (int64_t sample = 0; sample < samples; sample++) {
        int64_t node = (int64_t)((pk_noise(sample) + 1) / 2 * (double)nodes);
        pk_node_walk walk = pk_node_walk_start(A, size, node);
        double furthest = 0;
        for (int count = 0; count < MOST_BLOCKS && pk_node_walk_next(&walk); count++, blocks++) {
            for (int r = 0; r < size; r++)
                entries += (double)(walk.block[r].end - walk.block[r].begin);
            furthest = fmax(furthest, fabs((double)(walk.column - node)));
        }
        reach += furthest * size / (double)samples;
    }
    return (pk_node_survey){entries / fmax(1, blocks * size * size), reach};
}
