/* Many columns at once, where M is a complete factor that takes wide blocks. */
#ifndef PK_BLOCK_H
#define PK_BLOCK_H

#include "solver/stage.h"

enum { PK_BLOCK_COLUMNS = 8 * PK_WIDTH };

/* Takes x = M b for at most PK_BLOCK_COLUMNS, and checks its residual and error. A column that
 * passes gets its outcome. Any other stays open, as all do where the stage or the request does not
 * suit. */
void pk_solve_block(pk_context *context, pk_stage *stage, int count, const pk_request *requests,
                    pk_history *histories, pk_outcome *outcomes);

#endif
