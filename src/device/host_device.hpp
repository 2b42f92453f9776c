#pragma once

// Marks a function that is compiled both for the host and for CUDA.
#ifdef __CUDACC__
#define CONEBEAM_HOST_DEVICE __host__ __device__
#else
#define CONEBEAM_HOST_DEVICE
#endif

// Unrolls a loop for CUDA, so that the arrays that it indexes can be registers.
#ifdef __CUDA_ARCH__
#define CONEBEAM_UNROLL _Pragma("unroll")
#else
#define CONEBEAM_UNROLL
#endif
