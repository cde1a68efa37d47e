#include "shim/report/places.hpp"

#include <unordered_map>

#include "policies/site.hpp"
#include "shim/host/locked.hpp"
#include "shim/report/json.hpp"
#include "shim/report/project.hpp"

namespace guard {

const NamedLine* find_or_add_place(const Stack& stack) {
  constexpr size_t most_places = 8192;
  const Frame& site = find_site(stack);
  const Frame* user_site = find_user_site(stack);
  Members members;
  members.raw("site", to_json(site)).raw("user_site", to_json(user_site));
  NamedLine place{members.inside(), describe(site, user_site), user_site != nullptr};

  const Locked<std::unordered_map<uint64_t, NamedLine>> places;
  const uint64_t hash = hash_sites(site, user_site);
  if (places->size() >= most_places && !places->contains(hash)) return nullptr;
  return &places->try_emplace(hash, std::move(place)).first->second;
}

}  // namespace guard
