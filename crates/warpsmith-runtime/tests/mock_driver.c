/* A stand-in for libcuda, compiled against NVIDIA's cuda.h so that names, signatures and constants are the real ones.
 * Device memory is host memory. Its one kernel is `fill(u8 value, u8 *out)`, which writes the value,
 * then the shape of its launch. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) if (!(condition)) return CUDA_ERROR_INVALID_VALUE
#define NEEDS_CONTEXT if (!current) return CUDA_ERROR_INVALID_CONTEXT

enum { DEVICE = 7 };
static int initialized, live_handles, shared_limit = 48 << 10;
static CUcontext current;
static CUresult fault;
static float clock_ms;

int mock_live_handles(void);
int mock_live_handles(void) { return live_handles; }
static void *acquire(size_t size) { return ++live_handles, calloc(size, 1); }
static CUresult release(void *handle) { return --live_handles, free(handle), CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult error, const char **text) {
  *text = error == CUDA_ERROR_INVALID_PTX ? "CUDA_ERROR_INVALID_PTX"
          : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
          : error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGetErrorString(CUresult error, const char **text) { return *text = "as planned", CUDA_SUCCESS; }

CUresult cuInit(unsigned flags) { return initialized = 1, SM ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  EXPECT(initialized && ordinal == 0);
  return *device = DEVICE, CUDA_SUCCESS;
}
CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  EXPECT(device == DEVICE);
  return snprintf(name, size, "Mock GPU"), CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  EXPECT(device == DEVICE);
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return *value = SM / 10, CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return *value = SM % 10, CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return *value = 58, CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return *value = 99 << 10, CUDA_SUCCESS;
  default: return CUDA_ERROR_INVALID_VALUE;
  }
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return *context = acquire(1), CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return release(current); }
CUresult cuCtxSetCurrent(CUcontext context) { return current = context, CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { return fault; }

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  NEEDS_CONTEXT;
  EXPECT(size > 0);
  return *address = (CUdeviceptr)acquire(size), CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr address) { return release((void *)address); }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) { return memcpy((void *)to, from, size), CUDA_SUCCESS; }
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) { return memcpy(to, (void *)from, size), CUDA_SUCCESS; }
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) { return cuMemcpyDtoH((void *)to, from, size); }

static CUresult fill(CUdeviceptr to, size_t pitch, const void *value, size_t size, size_t count) {
  EXPECT(to % size == 0);
  clock_ms += 1;
  while (count--) memcpy((char *)to + count * pitch, value, size);
  return CUDA_SUCCESS;
}
CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) { return fill(to, 1, &value, 1, count); }
CUresult cuMemsetD16(CUdeviceptr to, unsigned short value, size_t count) { return fill(to, 2, &value, 2, count); }
CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) { return fill(to, 4, &value, 4, count); }
CUresult cuMemsetD2D32(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height) {
  EXPECT(width == 1);
  return fill(to, pitch, &value, 4, height);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  NEEDS_CONTEXT;
  EXPECT(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  if (strstr(image, ".version")) return *module = acquire(1), CUDA_SUCCESS;
  snprintf(values[0], (size_t)values[1], "line 1; fatal: Missing .version directive");
  return CUDA_ERROR_INVALID_PTX;
}
CUresult cuModuleUnload(CUmodule module) { return release(module); }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return *function = (CUfunction)module, strcmp(name, "fill") ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  EXPECT(function && attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  return shared_limit = value, CUDA_SUCCESS;
}
CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void **parameters, void **extra) {
  EXPECT(function && shared <= (unsigned)shared_limit && !stream && !extra);
  unsigned char value = *(unsigned char *)parameters[0], *out, shape[] = {gx, gy, gz, bx, by, bz, shared >> 10};
  memcpy(&out, parameters[1], sizeof out);
  clock_ms += 2.5f;
  if (!out) return fault = CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_SUCCESS; /* A fault shows only at the next wait. */
  out[0] = value;
  return memcpy(out + 1, shape, sizeof shape), CUDA_SUCCESS;
}
/* Takes twice the time, so that a test can tell. */
CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                                   unsigned bz, unsigned shared, CUstream stream, void **parameters) {
  clock_ms += 2.5f;
  return cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, parameters, NULL);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  NEEDS_CONTEXT;
  EXPECT(!(flags & CU_EVENT_DISABLE_TIMING));
  return *event = acquire(sizeof clock_ms), CUDA_SUCCESS;
}
CUresult cuEventDestroy(CUevent event) { return release(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) { return *(float *)event = clock_ms, CUDA_SUCCESS; }
#undef cuEventElapsedTime
__typeof__(cuEventElapsedTime_v2) cuEventElapsedTime;
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) {
  return *ms = *(float *)end - *(float *)start, CUDA_SUCCESS;
}
