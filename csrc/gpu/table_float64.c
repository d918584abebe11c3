#define PK_TYPE PK_FLOAT64
#define PK_TABLE pk_gpu_float64
#include "gpu/table.h"
