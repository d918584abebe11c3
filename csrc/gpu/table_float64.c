#define PK_TYPE PK_FLOAT64
#define PK_TABLE pk_cuda_float64
#include "gpu/table.h"
