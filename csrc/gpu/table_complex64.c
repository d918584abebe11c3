#define PK_TYPE PK_COMPLEX64
#define PK_TABLE pk_gpu_complex64
#include "gpu/table.h"
