#include "shim/memory/holders.hpp"

#include <limits>
#include <map>

#include "shim/host/locked.hpp"

namespace guard {
namespace {

struct Holders {
  std::map<std::pair<const NamedLine*, const char*>, HolderId> ids;
  std::vector<Holder> by_id{Holder{}};  // the first stands for `no_holder`
};

}  // namespace

HolderId holder_at(const NamedLine* place, std::string_view library) {
  if (place == nullptr) return no_holder;
  const Locked<Holders> holders;
  const std::pair key(place, library.data());
  if (const auto found = holders->ids.find(key); found != holders->ids.end()) return found->second;
  if (holders->by_id.size() > std::numeric_limits<HolderId>::max()) return no_holder;
  holders->by_id.push_back({place, library, 0});
  return holders->ids[key] = holders->by_id.size() - 1;
}

Holder holder_with(HolderId id) { return Locked<Holders>()->by_id[id]; }

}  // namespace guard
