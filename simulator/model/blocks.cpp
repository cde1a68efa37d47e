#include "model/blocks.h"

#include <algorithm>
#include <map>
#include <vector>

#include "model/addresses.h"
#include "model/devices.h"

namespace cudasim {
namespace {

constexpr size_t kBlock = size_t{2} << 20;

// Lives as long as any allocation in it.
struct SharedBlock {
  explicit SharedBlock(CUdevice device) : charge(device, kBlock) {}

  Charge charge;
  size_t room = kBlock;
};

std::shared_ptr<SharedBlock> block_with_room(const Context& context, size_t bytes) {
  auto& blocks = the<std::map<uint64_t, std::vector<std::weak_ptr<SharedBlock>>>>()[context.id];
  std::erase_if(blocks, [](const auto& block) { return block.expired(); });
  const auto found = std::find_if(blocks.rbegin(), blocks.rend(),
                                  [&](const auto& block) { return block.lock()->room >= bytes; });
  if (found != blocks.rend()) return found->lock();
  auto block = std::make_shared<SharedBlock>(context.device);
  blocks.push_back(block);
  return block;
}

}  // namespace

std::shared_ptr<void> claim_blocks(const Context& context, size_t bytes) {
  if (bytes > kBlock / 2) return std::make_shared<Charge>(context.device, round_up(bytes, kBlock));
  const size_t size = round_up(bytes, kAlignment);
  const auto block = block_with_room(context, size);
  block->room -= size;
  return {block.get(), [block, size](void*) { block->room += size; }};
}

}  // namespace cudasim
