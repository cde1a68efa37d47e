// Stored logs and baselines hold these ids, so none may ever change.
#include <gtest/gtest.h>

#include <map>

#include "policies/site.hpp"

namespace guard {
namespace {

uint64_t id_of(Kind kind, Direction direction = Direction::host_to_device) {
  Frame site;
  site.language = Frame::Language::python;
  site.path = "/anywhere/metrics/__init__.py";
  site.package_path = "metrics/__init__.py";
  site.function = "read";
  site.position = 15;
  return finding_id({.kind = kind, .direction = direction}, hash_site(site));
}

TEST(FindingIds, AreThoseOfTheFirstRelease) {
  const std::map<std::string_view, uint64_t> pinned = {
      {"init", 0x9c10cf6c895760e0},
      {"context", 0xa4ba4a6c8e3f5f8b},
      {"device", 0xad63c56c93275e36},
      {"memory", 0xb60d406c980f5ce1},
      {"prealloc", 0xbeb6bb6c9cf75b8c},
      {"transfer", 0xc760366ca1df5a37},
      {"sync", 0xd009b16ca6c758e2},
      {"storm", 0xd8b32c6cabaf578d},
      {"budget", 0xe15ca76cb0975638},
      {"fork", 0xea06226cb57f54e3},
      {"late_visibility", 0xf2af9d6cba67538e},
  };
  for (const auto& [word, id] : pinned) {
    const auto* found = std::find(kind_words.begin(), kind_words.end(), word);
    EXPECT_EQ(id_of(static_cast<Kind>(found - kind_words.begin())), id) << word;
  }
  EXPECT_EQ(id_of(Kind::transfer, Direction::device_to_device), 0xc75cd06ca1dc770eU);
  EXPECT_EQ(id_of(Kind::transfer, Direction::device_to_host), 0xc7596a6ca1d993e5U);
}

// The tables of words are indexed by Kind.
TEST(FindingIds, KindsAreNumberedInTheTablesOrder) {
#define FINDING_KIND(name, ...) EXPECT_EQ(word_for(kind_words, Kind::name), #name);
#include "policies/settings.def"
}

}  // namespace
}  // namespace guard
