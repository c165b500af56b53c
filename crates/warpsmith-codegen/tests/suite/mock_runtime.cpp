// Stands in for the CUDA runtime: device memory is the host's, and each call that matters prints a line.
// A launch prints its kernel's first argument, a double. The call numbered by the program's argument fails.

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int calls_left;

static cudaError_t outcome() { return --calls_left == 0 ? cudaErrorUnknown : cudaSuccess; }

static cudaError_t launch(const char* kind, dim3 grid, dim3 block, void** arguments, size_t shared)
{
    printf("%s %u,%u,%u %u,%u,%u %zu %.17g\n", kind, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
        *(double*)arguments[0]);
    return outcome();
}

extern "C" {

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t)
{
    printf("allocate %zu\n", size);
    *pointer = malloc(size);
    return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t)
{
    puts("free");
    free(pointer);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind, cudaStream_t)
{
    memcpy(to, from, size);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t size, cudaStream_t)
{
    memset(to, byte, size);
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void*, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t)
{
    return launch("launch", grid, block, arguments, shared);
}

cudaError_t cudaLaunchCooperativeKernel(const void*, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t)
{
    return launch("cooperate", grid, block, arguments, shared);
}

cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return cudaSuccess; }

// What nvcc's own start-up code and launch stubs call.
void** __cudaRegisterFatBinary() { return nullptr; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterFunction() {}
void __cudaInitModule() {}
void __cudaPopCallConfiguration() {}
void __cudaGetKernel() {}
void __cudaLaunchKernel() {}

cudaError_t run_test(long long n, float x, int* counts, cudaStream_t);

}

int main(int, char** arguments)
{
    int counts[4] = {3, 5, 7, 9};
    calls_left = atoi(arguments[2]);
    cudaError_t error = run_test(atoll(arguments[1]), -2.5f, counts, nullptr);
    printf("%d: %d %d %d %d\n", error, counts[0], counts[1], counts[2], counts[3]);
}
