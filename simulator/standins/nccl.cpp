// NCCL. Ranks never talk to each other: each acts as if every other held the same data as itself,
// and a reduction gives back its input. That is enough for ranks that compare shapes, as DDP's do.
#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "common/library.h"

using namespace standin;

namespace {

// Values of ncclResult_t.
constexpr int kCudaError = 1;
constexpr int kInvalidArgument = 4;
constexpr int kInvalidUsage = 5;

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

size_t bytes_in(size_t count, unsigned type) {
  // By ncclDataType_t: 8, 32 and 64-bit integers, half, float, double, bfloat16 and 8-bit floats.
  static constexpr size_t kSizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
  require(type < std::size(kSizes));
  return count * kSizes[type];
}

void copy(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  if (target != source && bytes != 0) DRIVER(cuMemcpyDtoDAsync)(target, source, bytes, stream);
}

int collective(const void* source, void* target, size_t count, unsigned type, CUstream stream,
               Blocks blocks = {}) {
  return status_of(kCudaError, [&] {
    const size_t bytes = bytes_in(count, type);
    launch_placeholder(stream);
    for (int block = 0; block < blocks.copies && target != nullptr; ++block) {
      copy(address(target) + block * bytes, address(source) + blocks.source * bytes, bytes, stream);
    }
  });
}

// Frameworks build a gather or an exchange from one group of sends and receives. At its end, each
// receive gets what this rank sent with the same size. With no such send, its buffer stays as it
// is.
struct Group {
  struct Message {
    CUdeviceptr buffer;
    size_t bytes;
    CUstream stream;
  };

  int depth = 0;
  std::vector<Message> sent, awaited;
};

thread_local Group group;

int post(std::vector<Group::Message>& list, const void* buffer, size_t count, unsigned type,
         CUstream stream) {
  return status_of(kCudaError, [&] {
    if (group.depth > 0) list.push_back({address(buffer), bytes_in(count, type), stream});
    launch_placeholder(stream);
  });
}

void deliver(const Group& ended) {
  for (const auto& [buffer, bytes, stream] : ended.awaited) {
    const auto match = std::ranges::find(ended.sent, bytes, &Group::Message::bytes);
    if (match != ended.sent.end()) copy(buffer, match->buffer, bytes, stream);
  }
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

STANDIN ncclGroupStart() {
  ++group.depth;
  return kSuccess;
}

STANDIN ncclGroupEnd() {
  if (group.depth == 0) return kInvalidUsage;
  if (--group.depth > 0) return kSuccess;
  const Group ended = std::exchange(group, {});
  return attempt([&] { deliver(ended); }) == cudaSuccess ? kSuccess : kCudaError;
}

STANDIN ncclSend(const void* source, size_t count, unsigned type, Unused, Unused, CUstream stream) {
  return post(group.sent, source, count, type, stream);
}

STANDIN ncclRecv(void* target, size_t count, unsigned type, Unused, Unused, CUstream stream) {
  return post(group.awaited, target, count, type, stream);
}

STANDIN ncclBroadcast(const void* source, void* target, size_t count, unsigned type, int root,
                      const Communicator* communicator, CUstream stream) {
  if (communicator == nullptr) return kInvalidArgument;
  if (root != communicator->rank) return post(group.awaited, target, count, type, stream);
  if (const int status = post(group.sent, source, count, type, stream)) return status;
  return status_of(kCudaError,
                   [&] { copy(address(target), address(source), bytes_in(count, type), stream); });
}

STANDIN ncclBcast(void* buffer, size_t count, unsigned type, int root,
                  const Communicator* communicator, CUstream stream) {
  return ncclBroadcast(buffer, buffer, count, type, root, communicator, stream);
}
