// Reverses up to 256 numbers in place. It lacks a `__syncthreads()`, which `warpsmith run --sanitize` finds.
extern "C" __global__ void reverse(float *x) {
  __shared__ float tile[256];
  tile[threadIdx.x] = x[threadIdx.x];
  x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}
