/* The numbers of the DLPack standard that we use. */
#ifndef PK_DLPACK_H
#define PK_DLPACK_H

/* DLDeviceType */
enum { DLPACK_CUDA = 2, DLPACK_CUDA_MANAGED = 13 };

/* DLDataTypeCode */
enum { DLPACK_INT = 0, DLPACK_UINT = 1, DLPACK_FLOAT = 2, DLPACK_COMPLEX = 5, DLPACK_BOOL = 6 };

#endif
