// NCCL. Ranks never talk to each other: each acts as if every other held the same data as itself,
// and a reduction gives back its input. That is enough for ranks that compare shapes, as DDP's do.
#include <cstring>
#include <iterator>

#include "common/library.h"

using namespace standin;

namespace {

// Values of ncclResult_t.
constexpr int kCudaError = 1;
constexpr int kInvalidArgument = 4;

struct UniqueId {
  char bytes[128];
};

struct Communicator {
  int ranks;
  int rank;
  int device;
};

int join(Communicator** communicator, int ranks, int rank) {
  if (communicator == nullptr || rank < 0 || rank >= ranks) return kInvalidArgument;
  return status_of(kCudaError, [&] {
    *communicator = new Communicator{ranks, rank, current_device()};
  });
}

// Which blocks of `count` elements a collective moves.
struct Blocks {
  int source = 0;  // the one that is read
  int copies = 1;  // how many times it is written, one after another
};

int collective(const void* source, void* target, size_t count, unsigned type, CUstream stream,
               Blocks blocks = {}) {
  // By ncclDataType_t: 8, 32 and 64-bit integers, half, float, double, bfloat16 and 8-bit floats.
  static constexpr size_t kSizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
  if (type >= std::size(kSizes)) return kInvalidArgument;
  const size_t bytes = count * kSizes[type];
  return status_of(kCudaError, [&] {
    launch_placeholder(stream);
    if (source == nullptr || target == nullptr || bytes == 0) return;
    const CUdeviceptr from = address(source) + blocks.source * bytes;
    for (int copy = 0; copy < blocks.copies; ++copy) {
      const CUdeviceptr to = address(target) + copy * bytes;
      if (to != from) DRIVER(cuMemcpyDtoDAsync)(to, from, bytes, stream);
    }
  });
}

}  // namespace

STANDIN ncclGetUniqueId(UniqueId* id) {
  return answer(id, UniqueId{"simulated"}, kInvalidArgument);
}

STANDIN ncclCommInitRank(Communicator** communicator, int ranks, UniqueId, int rank) {
  return join(communicator, ranks, rank);
}

STANDIN ncclCommInitRankConfig(Communicator** communicator, int ranks, UniqueId, int rank) {
  return join(communicator, ranks, rank);
}

STANDIN ncclCommInitRankScalable(Communicator** communicator, int ranks, int rank) {
  return join(communicator, ranks, rank);
}

STANDIN ncclCommInitAll(Communicator** communicators, int ranks, const int* devices) {
  if (communicators == nullptr) return kInvalidArgument;
  for (int rank = 0; rank < ranks; ++rank) {
    communicators[rank] = new Communicator{ranks, rank, devices != nullptr ? devices[rank] : rank};
  }
  return kSuccess;
}

// Without the other ranks' colours, the new communicator can only be as large as the old.
STANDIN ncclCommSplit(const Communicator* parent, int colour, Unused, Communicator** communicator) {
  constexpr int kNoColour = -1;
  if (parent == nullptr || communicator == nullptr) return kInvalidArgument;
  *communicator = colour == kNoColour ? nullptr : new Communicator(*parent);
  return kSuccess;
}

STANDIN ncclCommDestroy(Communicator* communicator) { return destroy(communicator); }

STANDIN ncclCommAbort(Communicator* communicator) { return destroy(communicator); }

STANDIN ncclCommGetAsyncError(Unused, int* error) {
  return answer(error, kSuccess, kInvalidArgument);
}

extern "C" [[gnu::visibility("default")]] const char* ncclGetLastError() { return ""; }

#define QUERY(name, field)                                                                         \
  STANDIN name(const Communicator* communicator, int* value) {                                     \
    return communicator ? answer(value, communicator->field, kInvalidArgument) : kInvalidArgument; \
  }

QUERY(ncclCommCount, ranks)
QUERY(ncclCommUserRank, rank)
QUERY(ncclCommCuDevice, device)
IGNORED(ncclCommFinalize)
IGNORED(ncclGroupStart)
IGNORED(ncclGroupEnd)
IGNORED(ncclCommDeregister)
IGNORED(ncclRedOpDestroy)

STANDIN ncclCommRegister(Unused, void* buffer, Unused, void** registration) {
  return answer(registration, buffer, kInvalidArgument);
}

STANDIN ncclRedOpCreatePreMulSum(int* operation) { return answer(operation, 0, kInvalidArgument); }

STANDIN ncclAllReduce(const void* source, void* target, size_t count, unsigned type, Unused, Unused,
                      CUstream stream) {
  return collective(source, target, count, type, stream);
}

STANDIN ncclReduce(const void* source, void* target, size_t count, unsigned type, Unused, Unused,
                   Unused, CUstream stream) {
  return collective(source, target, count, type, stream);
}

STANDIN ncclBroadcast(const void* source, void* target, size_t count, unsigned type, Unused, Unused,
                      CUstream stream) {
  return collective(source, target, count, type, stream);
}

STANDIN ncclAllGather(const void* source, void* target, size_t count, unsigned type,
                      const Communicator* communicator, CUstream stream) {
  if (communicator == nullptr) return kInvalidArgument;
  return collective(source, target, count, type, stream, {0, communicator->ranks});
}

STANDIN ncclReduceScatter(const void* source, void* target, size_t count, unsigned type, Unused,
                          const Communicator* communicator, CUstream stream) {
  if (communicator == nullptr) return kInvalidArgument;
  return collective(source, target, count, type, stream, {communicator->rank, 1});
}

STANDIN ncclAlltoAll(const void* source, void* target, size_t count, unsigned type,
                     const Communicator* communicator, CUstream stream) {
  if (communicator == nullptr) return kInvalidArgument;
  return collective(source, target, count, type, stream, {communicator->rank, communicator->ranks});
}

// These have one buffer, which stays as it is.
#define OF_ONE_BUFFER(name)                                                            \
  STANDIN name(Unused, size_t count, unsigned type, Unused, Unused, CUstream stream) { \
    return collective(nullptr, nullptr, count, type, stream);                          \
  }

OF_ONE_BUFFER(ncclBcast)
OF_ONE_BUFFER(ncclSend)
OF_ONE_BUFFER(ncclRecv)
