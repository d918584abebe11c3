/* Several columns that share a solve's products. */
#ifndef PK_COLUMNS_H
#define PK_COLUMNS_H

#include "solver/workspace.h"

/* Make the workspace's multivectors ready, and zero. Returns false if so few columns would move
 * fewer bytes alone. */
bool pk_prepare_multivectors(pk_context *context, pk_workspace *work, int columns);

#endif
