#define PK_TYPE PK_FLOAT32
#define PK_TABLE pk_gpu_float32
#include "gpu/table.h"
