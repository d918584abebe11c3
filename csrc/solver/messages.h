/* Why a solve ended, as a sentence. What to try next depends on the caller's language. */
#ifndef PK_MESSAGES_H
#define PK_MESSAGES_H

#include "solver/solver.h"

const char *pk_reason_name(pk_reason reason);
void pk_explain(pk_reason reason, double residual, pk_type type, char *out, size_t size);

/* For an outcome that is doubtful or inaccurate. */
void pk_explain_doubt(const pk_outcome *outcome, pk_type type, char *out, size_t size);

#endif
