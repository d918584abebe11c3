#define PK_TYPE PK_FLOAT32
#define PK_TABLE pk_cuda_float32
#include "gpu/table.h"
