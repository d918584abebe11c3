#define PK_TYPE PK_COMPLEX128
#define PK_TABLE pk_gpu_complex128
#include "gpu/table.h"
