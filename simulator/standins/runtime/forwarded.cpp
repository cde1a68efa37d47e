// The functions that hand their arguments on to one function of the driver. The two APIs share
// their handles and flags, number their enumerations alike, and lay these structures out alike.
#include <bit>

#include "common/call.h"
#include "entry/parameters.h"

static_assert(sizeof(cudaMemPoolProps) == sizeof(CUmemPoolProps));
static_assert(sizeof(cudaMemAccessDesc) == sizeof(CUmemAccessDesc));

namespace {

// An argument that takes the type of the driver's parameter, which must have the same size.
template <typename From>
struct Converted {
  From value;

  template <typename To>
  operator To() const {
    return std::bit_cast<To>(value);
  }
};

}  // namespace

#define CONVERTED(name, n) \
  Converted<PARAMETER(name, n)> { PASSED(name, n) }

// `arity` is the number of parameters, and `how` is IN_CONTEXT or IN_DRIVER.
#define FORWARD(name, arity, how, function) \
  cudaError_t name(EACH_##arity(NAMED, name)) { how(function, EACH_##arity(CONVERTED, name)); }

// Devices
FORWARD(cudaDeviceGetAttribute, 3, IN_DRIVER, cuDeviceGetAttribute)
FORWARD(cudaDeviceGetPCIBusId, 3, IN_DRIVER, cuDeviceGetPCIBusId)
FORWARD(cudaDeviceCanAccessPeer, 3, IN_DRIVER, cuDeviceCanAccessPeer)
FORWARD(cudaDeviceGetLimit, 2, IN_CONTEXT, cuCtxGetLimit)
FORWARD(cudaDeviceSetLimit, 2, IN_CONTEXT, cuCtxSetLimit)

// Memory
FORWARD(cudaMemGetInfo, 2, IN_CONTEXT, cuMemGetInfo)
FORWARD(cudaMallocManaged, 3, IN_CONTEXT, cuMemAllocManaged)
FORWARD(cudaHostAlloc, 3, IN_CONTEXT, cuMemHostAlloc)
FORWARD(cudaFreeHost, 1, IN_CONTEXT, cuMemFreeHost)
FORWARD(cudaHostRegister, 3, IN_CONTEXT, cuMemHostRegister)
FORWARD(cudaHostUnregister, 1, IN_CONTEXT, cuMemHostUnregister)
FORWARD(cudaHostGetDevicePointer, 3, IN_CONTEXT, cuMemHostGetDevicePointer)
FORWARD(cudaMallocAsync, 3, IN_CONTEXT, cuMemAllocAsync)
FORWARD(cudaMallocFromPoolAsync, 4, IN_CONTEXT, cuMemAllocFromPoolAsync)
FORWARD(cudaFreeAsync, 2, IN_CONTEXT, cuMemFreeAsync)
FORWARD(cudaDeviceGetDefaultMemPool, 2, IN_DRIVER, cuDeviceGetDefaultMemPool)
FORWARD(cudaDeviceGetMemPool, 2, IN_DRIVER, cuDeviceGetMemPool)
FORWARD(cudaDeviceSetMemPool, 2, IN_DRIVER, cuDeviceSetMemPool)
FORWARD(cudaMemPoolCreate, 2, IN_DRIVER, cuMemPoolCreate)
FORWARD(cudaMemPoolDestroy, 1, IN_DRIVER, cuMemPoolDestroy)
FORWARD(cudaMemPoolTrimTo, 2, IN_DRIVER, cuMemPoolTrimTo)
FORWARD(cudaMemPoolGetAttribute, 3, IN_DRIVER, cuMemPoolGetAttribute)
FORWARD(cudaMemPoolSetAttribute, 3, IN_DRIVER, cuMemPoolSetAttribute)
FORWARD(cudaMemPoolSetAccess, 3, IN_DRIVER, cuMemPoolSetAccess)

// Capturing and replaying graphs
FORWARD(cudaStreamBeginCapture, 2, IN_CONTEXT, cuStreamBeginCapture)
FORWARD(cudaStreamEndCapture, 2, IN_CONTEXT, cuStreamEndCapture)
FORWARD(cudaStreamIsCapturing, 2, IN_CONTEXT, cuStreamIsCapturing)
FORWARD(cudaStreamGetCaptureInfo, 7, IN_CONTEXT, cuStreamGetCaptureInfo)
FORWARD(cudaThreadExchangeStreamCaptureMode, 1, IN_DRIVER, cuThreadExchangeStreamCaptureMode)
FORWARD(cudaGraphGetNodes, 3, IN_DRIVER, cuGraphGetNodes)
FORWARD(cudaGraphInstantiate, 3, IN_CONTEXT, cuGraphInstantiateWithFlags)
FORWARD(cudaGraphInstantiateWithFlags, 3, IN_CONTEXT, cuGraphInstantiateWithFlags)
FORWARD(cudaGraphUpload, 2, IN_CONTEXT, cuGraphUpload)
FORWARD(cudaGraphLaunch, 2, IN_CONTEXT, cuGraphLaunch)
FORWARD(cudaGraphExecDestroy, 1, IN_DRIVER, cuGraphExecDestroy)
FORWARD(cudaGraphDestroy, 1, IN_DRIVER, cuGraphDestroy)
FORWARD(cudaDeviceGraphMemTrim, 1, IN_DRIVER, cuDeviceGraphMemTrim)

// Streams and events
FORWARD(cudaDeviceGetStreamPriorityRange, 2, IN_CONTEXT, cuCtxGetStreamPriorityRange)
FORWARD(cudaStreamCreateWithFlags, 2, IN_CONTEXT, cuStreamCreate)
FORWARD(cudaStreamCreateWithPriority, 3, IN_CONTEXT, cuStreamCreateWithPriority)
FORWARD(cudaStreamDestroy, 1, IN_DRIVER, cuStreamDestroy)
FORWARD(cudaStreamGetFlags, 2, IN_CONTEXT, cuStreamGetFlags)
FORWARD(cudaStreamGetPriority, 2, IN_CONTEXT, cuStreamGetPriority)
FORWARD(cudaStreamGetDevice, 2, IN_CONTEXT, cuStreamGetDevice)
FORWARD(cudaStreamQuery, 1, IN_CONTEXT, cuStreamQuery)
FORWARD(cudaStreamSynchronize, 1, IN_CONTEXT, cuStreamSynchronize)
FORWARD(cudaStreamWaitEvent, 3, IN_CONTEXT, cuStreamWaitEvent)
FORWARD(cudaLaunchHostFunc, 3, IN_CONTEXT, cuLaunchHostFunc)
FORWARD(cudaEventCreateWithFlags, 2, IN_CONTEXT, cuEventCreate)
FORWARD(cudaEventDestroy, 1, IN_DRIVER, cuEventDestroy)
FORWARD(cudaEventRecord, 2, IN_CONTEXT, cuEventRecord)
FORWARD(cudaEventRecordWithFlags, 3, IN_CONTEXT, cuEventRecordWithFlags)
FORWARD(cudaEventQuery, 1, IN_DRIVER, cuEventQuery)
FORWARD(cudaEventSynchronize, 1, IN_DRIVER, cuEventSynchronize)
FORWARD(cudaEventElapsedTime, 3, IN_DRIVER, cuEventElapsedTime)

cudaError_t cudaStreamCreate(cudaStream_t* stream) { IN_CONTEXT(cuStreamCreate, stream, 0); }

cudaError_t cudaEventCreate(cudaEvent_t* event) { IN_CONTEXT(cuEventCreate, event, 0); }
