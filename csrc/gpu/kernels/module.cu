// All the kernels for one PK_TYPE_ID, a pk_type. NVRTC compiles this for the device at hand.
#define PK_ON_GPU
#define PK_INLINE static __device__ __forceinline__

#include "codes.h"
#include "state.h"

#include "cg_scalars.h"
#include "stopping.h"

#include "arguments.h"
#include "packed_batch.h"

#include "scalar.cuh"

#include "block.cuh"

#include "batch.cuh"
#include "cg.cuh"
#include "multivector.cuh"
#include "products.cuh"
#include "vectors.cuh"
