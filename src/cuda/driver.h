#pragma once

#include <cuda.h>

#include <string_view>

// The namespace is `gpu` because `stoker::cuda` is the function that names a device.
namespace stoker::gpu {

#define STOKER_DRIVER_FUNCTIONS(X)      \
  X(cuCtxGetCurrent)                    \
  X(cuCtxGetDevice)                     \
  X(cuCtxPopCurrent)                    \
  X(cuCtxPushCurrent)                   \
  X(cuDeviceGet)                        \
  X(cuDeviceGetAttribute)               \
  X(cuDeviceGetCount)                   \
  X(cuDeviceGetName)                    \
  X(cuDevicePrimaryCtxRelease)          \
  X(cuDevicePrimaryCtxRetain)           \
  X(cuEventCreate)                      \
  X(cuEventDestroy)                     \
  X(cuEventElapsedTime)                 \
  X(cuEventRecord)                      \
  X(cuEventSynchronize)                 \
  X(cuFuncSetAttribute)                 \
  X(cuGetErrorString)                   \
  X(cuGraphAddChildGraphNode)           \
  X(cuGraphAddDependencies)             \
  X(cuGraphAddKernelNode)               \
  X(cuGraphCreate)                      \
  X(cuGraphDestroy)                     \
  X(cuGraphExecChildGraphNodeSetParams) \
  X(cuGraphExecDestroy)                 \
  X(cuGraphExecKernelNodeSetParams)     \
  X(cuGraphInstantiateWithFlags)        \
  X(cuGraphLaunch)                      \
  X(cuInit)                             \
  X(cuLaunchKernelEx)                   \
  X(cuMemAlloc)                         \
  X(cuMemFree)                          \
  X(cuMemFreeHost)                      \
  X(cuMemGetInfo)                       \
  X(cuMemHostAlloc)                     \
  X(cuMemHostRegister)                  \
  X(cuMemHostUnregister)                \
  X(cuMemcpyAsync)                      \
  X(cuModuleGetFunction)                \
  X(cuModuleLoadData)                   \
  X(cuModuleUnload)                     \
  X(cuPointerGetAttributes)             \
  X(cuStreamBeginCapture)               \
  X(cuStreamCreate)                     \
  X(cuStreamDestroy)                    \
  X(cuStreamGetId)                      \
  X(cuStreamEndCapture)                 \
  X(cuStreamIsCapturing)                \
  X(cuStreamSynchronize)                \
  X(cuStreamWaitEvent)                  \
  X(cuTensorMapEncodeIm2col)            \
  X(cuTensorMapEncodeTiled)

/// The driver's entry points. cuda.h renames many to their current versions, here and at each call alike.
struct Driver {
#define STOKER_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  STOKER_DRIVER_FUNCTIONS(STOKER_DECLARE)
#undef STOKER_DECLARE
};

/// Opens and initialises the driver at first use. Where that fails, a `device` error says what is missing.
const Driver& driver();

/// Whether `driver` has been called with success. It opens nothing.
bool is_driver_open();
/// Whether anything in the process has loaded the driver. Until then, no pointer is a GPU's.
bool is_driver_loaded();

/// 0 where there is no driver or no GPU.
int device_count();

/// Turns a failure into an `out_of_memory` or `device` error that starts with `action`.
void check(CUresult result, std::string_view action);

}  // namespace stoker::gpu
