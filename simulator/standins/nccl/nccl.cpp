// NCCL. Each call launches one kernel, and copies on the device as if every other rank held the
// same data as this one. That is enough for ranks that compare shapes, as DDP's do. When values are
// computed, the ranks then exchange their real data, which the guard does not see.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <random>
#include <utility>
#include <vector>

#include "common/values.h"
#include "nccl/exchange.h"
#include "nccl/reductions.h"

using namespace standin;
using namespace standin::nccl;

namespace {

// Values of ncclResult_t.
constexpr int kCudaError = 1;
constexpr int kInvalidArgument = 4;
constexpr int kInvalidUsage = 5;
constexpr int kRemoteError = 6;

struct UniqueId {
  char bytes[128];
};

UniqueId make_id() {
  std::random_device random;
  UniqueId id{};
  std::snprintf(id.bytes, sizeof id.bytes, "%08x%08x%08x", random(), random(), random());
  return id;
}

// The id becomes part of a path, and a program may pass any bytes.
std::string name_of(const UniqueId& id) {
  return std::to_string(std::hash<std::string_view>()({id.bytes, sizeof id.bytes}));
}

template <typename Body>
int with_peers(Body body) {
  try {
    return status_of(kCudaError, body);
  } catch (const PeerLost&) {
    return kRemoteError;
  }
}

int join(Communicator** communicator, int ranks, const UniqueId& id, int rank) {
  if (communicator == nullptr || rank < 0 || rank >= ranks) return kInvalidArgument;
  return with_peers(
      [&] { *communicator = new Communicator(name_of(id), ranks, rank, current_device()); });
}

size_t bytes_in(size_t count, unsigned type) {
  require(size_of_type(type) != 0);
  return count * size_of_type(type);
}

void copy(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  if (target != source && bytes != 0) DRIVER(cuMemcpyDtoDAsync)(target, source, bytes, stream);
}

// Frameworks build a gather or an exchange from one group of sends and receives, so nothing is
// received until the group ends.
struct Group {
  struct Message {
    CUdeviceptr buffer;
    size_t bytes;
    CUstream stream;
  };

  int depth = 0;
  std::vector<Message> sent, awaited;
  std::vector<Exchange> exchanges;
};

thread_local Group group;

// Each receive first gets what this rank sent with the same size, if there is such a send.
void deliver() {
  const Group ended = std::exchange(group, {});
  for (const auto& [buffer, bytes, stream] : ended.awaited) {
    const auto match = std::ranges::find(ended.sent, bytes, &Group::Message::bytes);
    if (match != ended.sent.end()) copy(buffer, match->buffer, bytes, stream);
  }
  for (const Exchange& exchange : ended.exchanges) exchange.receive();
}

// NCCL connects its ranks when a call first needs them.
void connect(const Exchange& exchange) {
  const std::string_view name = exchange.name;
  Communicator& communicator = *exchange.communicator;
  if (name != "ncclSend" && name != "ncclRecv" && name != "ncclAlltoAll") {
    return communicator.buffers().connect_all(communicator.ranks());
  }
  for (const auto& buffers : {exchange.sent, exchange.received}) {
    for (const auto& [peer, address] : buffers) {
      if (peer != communicator.rank()) communicator.buffers().connect_to(peer);
    }
  }
}

// Launches the call's kernel, and sends this rank's data. Nothing is sent during a capture, or
// inside an operation whose results its own hook provides.
void begin(Exchange exchange, CUstream stream) {
  const bool is_capturing = VALUES(cudasim_is_capturing)();
  if (!is_capturing) connect(exchange);
  const bool exchanges = VALUES(cudasim_computes)() && !is_capturing && VALUES(cudasim_enter)(0, 0);
  const cudaError_t launched = attempt([&] { launch_placeholder(stream); });
  if (exchanges) VALUES(cudasim_leave)(false);
  require(launched == cudaSuccess, launched);
  if (!exchanges) return;
  exchange.send();
  group.exchanges.push_back(std::move(exchange));
}

// `describe` fills in the exchange, and `imitate` makes the copies that stand for it.
template <typename Describe, typename Imitate>
int communicate(const char* name, Communicator* communicator, size_t count, unsigned type,
                CUstream stream, Describe describe, Imitate imitate) {
  if (communicator == nullptr) return kInvalidArgument;
  return with_peers([&] {
    Exchange exchange{name, communicator, bytes_in(count, type)};
    exchange.type = type;
    describe(exchange);
    const size_t bytes = exchange.bytes;
    begin(std::move(exchange), stream);
    imitate(bytes);
    if (group.depth == 0) deliver();
  });
}

// A buffer either is one block of `count` elements, or has one such block for each rank.
enum class Blocks { kOne, kEach };

struct Collective {
  const char* name;
  Blocks sent;
  Blocks received;
  std::optional<int> reduction = {};
  std::optional<int> root = {};  // the only rank that receives
};

int collective(const Collective& kind, const void* source, void* target, size_t count,
               unsigned type, Communicator* communicator, CUstream stream) {
  const auto block = [&](const void* buffer, Blocks blocks, int rank) {
    return address(buffer) + (blocks == Blocks::kEach ? rank * bytes_in(count, type) : 0);
  };
  const auto describe = [&](Exchange& exchange) {
    exchange.reduction = kind.reduction;
    for (int peer = 0; peer < communicator->ranks(); ++peer) {
      if (kind.root.value_or(peer) == peer) {
        exchange.sent.push_back({peer, block(source, kind.sent, peer)});
      }
      if (!kind.root || kind.root == communicator->rank()) {
        exchange.received.push_back({peer, block(target, kind.received, peer)});
      }
    }
  };
  return communicate(kind.name, communicator, count, type, stream, describe, [&](size_t bytes) {
    if (target == nullptr || (kind.root && kind.root != communicator->rank())) return;
    const int copies = kind.received == Blocks::kEach ? communicator->ranks() : 1;
    for (int peer = 0; peer < copies; ++peer) {
      copy(block(target, kind.received, peer), block(source, kind.sent, communicator->rank()),
           bytes, stream);
    }
  });
}

int receive(const char* name, void* target, size_t count, unsigned type, int peer,
            Communicator* communicator, CUstream stream) {
  return communicate(
      name, communicator, count, type, stream,
      [&](Exchange& exchange) {
        exchange.received = {{peer, address(target)}};
      },
      [&](size_t bytes) {
        group.awaited.push_back({address(target), bytes, stream});
      });
}

}  // namespace

STANDIN ncclGetUniqueId(UniqueId* id) { return answer(id, make_id(), kInvalidArgument); }

STANDIN ncclCommInitRank(Communicator** communicator, int ranks, UniqueId id, int rank) {
  return join(communicator, ranks, id, rank);
}

STANDIN ncclCommInitRankConfig(Communicator** communicator, int ranks, UniqueId id, int rank) {
  return join(communicator, ranks, id, rank);
}

STANDIN ncclCommInitRankScalable(Communicator** communicator, int ranks, int rank, Unused,
                                 const UniqueId* ids) {
  return ids != nullptr ? join(communicator, ranks, *ids, rank) : kInvalidArgument;
}

STANDIN ncclCommInitAll(Communicator** communicators, int ranks, const int* devices) {
  if (communicators == nullptr) return kInvalidArgument;
  const std::string name = name_of(make_id());
  for (int rank = 0; rank < ranks; ++rank) {
    communicators[rank] = new Communicator(name, ranks, rank, devices ? devices[rank] : rank);
  }
  return kSuccess;
}

STANDIN ncclCommSplit(Communicator* parent, int colour, int key, Communicator** communicator) {
  if (parent == nullptr || communicator == nullptr) return kInvalidArgument;
  return with_peers([&] { *communicator = Communicator::split(*parent, colour, key); });
}

DESTROYS(ncclCommDestroy, Communicator)
DESTROYS(ncclCommAbort, Communicator)

STANDIN ncclCommGetAsyncError(Unused, int* error) {
  return answer(error, kSuccess, kInvalidArgument);
}

extern "C" [[gnu::visibility("default")]] const char* ncclGetLastError() { return ""; }

#define QUERY(name, field)                                         \
  STANDIN name(Communicator* communicator, int* value) try {       \
    if (communicator == nullptr) return kInvalidArgument;          \
    return answer(value, communicator->field(), kInvalidArgument); \
  } catch (const PeerLost&) {                                      \
    return kRemoteError;                                           \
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

STANDIN ncclRedOpCreatePreMulSum(int* operation) {
  return answer(operation, kCustomReduction, kInvalidArgument);
}

STANDIN ncclAllReduce(const void* source, void* target, size_t count, unsigned type, int operation,
                      Communicator* communicator, CUstream stream) {
  const Collective kind{"ncclAllReduce", Blocks::kOne, Blocks::kOne, operation};
  return collective(kind, source, target, count, type, communicator, stream);
}

STANDIN ncclReduce(const void* source, void* target, size_t count, unsigned type, int operation,
                   int root, Communicator* communicator, CUstream stream) {
  const Collective kind{"ncclReduce", Blocks::kOne, Blocks::kOne, operation, root};
  return collective(kind, source, target, count, type, communicator, stream);
}

STANDIN ncclAllGather(const void* source, void* target, size_t count, unsigned type,
                      Communicator* communicator, CUstream stream) {
  const Collective kind{"ncclAllGather", Blocks::kOne, Blocks::kEach};
  return collective(kind, source, target, count, type, communicator, stream);
}

STANDIN ncclReduceScatter(const void* source, void* target, size_t count, unsigned type,
                          int operation, Communicator* communicator, CUstream stream) {
  const Collective kind{"ncclReduceScatter", Blocks::kEach, Blocks::kOne, operation};
  return collective(kind, source, target, count, type, communicator, stream);
}

STANDIN ncclAlltoAll(const void* source, void* target, size_t count, unsigned type,
                     Communicator* communicator, CUstream stream) {
  const Collective kind{"ncclAlltoAll", Blocks::kEach, Blocks::kEach};
  return collective(kind, source, target, count, type, communicator, stream);
}

STANDIN ncclGroupStart() {
  ++group.depth;
  return kSuccess;
}

STANDIN ncclGroupEnd() {
  if (group.depth == 0) return kInvalidUsage;
  if (--group.depth > 0) return kSuccess;
  try {
    return attempt(deliver) == cudaSuccess ? kSuccess : kCudaError;
  } catch (const PeerLost&) {
    return kRemoteError;
  }
}

STANDIN ncclSend(const void* source, size_t count, unsigned type, int peer,
                 Communicator* communicator, CUstream stream) {
  return communicate(
      "ncclSend", communicator, count, type, stream,
      [&](Exchange& exchange) {
        exchange.sent = {{peer, address(source)}};
      },
      [&](size_t bytes) {
        group.sent.push_back({address(source), bytes, stream});
      });
}

STANDIN ncclRecv(void* target, size_t count, unsigned type, int peer, Communicator* communicator,
                 CUstream stream) {
  return receive("ncclRecv", target, count, type, peer, communicator, stream);
}

STANDIN ncclBroadcast(const void* source, void* target, size_t count, unsigned type, int root,
                      Communicator* communicator, CUstream stream) {
  int rank = 0;
  if (const int status = ncclCommUserRank(communicator, &rank)) return status;
  if (rank != root)
    return receive("ncclBroadcast", target, count, type, root, communicator, stream);
  const auto describe = [&](Exchange& exchange) {
    for (int peer = 0; peer < communicator->ranks(); ++peer) {
      if (peer != root) exchange.sent.push_back({peer, address(source)});
    }
  };
  return communicate("ncclBroadcast", communicator, count, type, stream, describe,
                     [&](size_t bytes) {
                       group.sent.push_back({address(source), bytes, stream});
                       copy(address(target), address(source), bytes, stream);
                     });
}

STANDIN ncclBcast(void* buffer, size_t count, unsigned type, int root, Communicator* communicator,
                  CUstream stream) {
  return ncclBroadcast(buffer, buffer, count, type, root, communicator, stream);
}
