// All the kernels for one PK_TYPE_ID, a pk_type. NVRTC compiles this for the device at hand.
#define PK_ON_GPU
#define PK_INLINE static __device__ __forceinline__

#include "codes.h"
#include "recurrence.h"
#include "stopping.h"

#include "arguments.h"
#include "packed_batch.h"

#include "scalar.cuh"

#include "block.cuh"

#include "batch.cuh"
#include "classic.cuh"
#include "multivector.cuh"
#include "products.cuh"
#include "vectors.cuh"
