/* One pass over a layout, with vector work done on rows while they are in the cache. */
#ifndef PK_SWEEP_H
#define PK_SWEEP_H

#include "sparse/layouts/layout.h"

/* This thread's chunks: about equal work for all. */
pk_range pk_layout_share(const pk_layout *layout, const pk_team *team);

void pk_sweep(const pk_layout *layout, pk_team *team, const pk_fusion *fusion, bool on_multivectors,
              const void *x, void *y);

#endif
