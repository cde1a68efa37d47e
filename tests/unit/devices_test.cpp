#include "policies/devices.hpp"

#include <gtest/gtest.h>

#include "policies/settings.hpp"

namespace guard {
namespace {

std::optional<int> visible(std::optional<std::string_view> variable) {
  return count_visible(variable, {"GPU-aa11-0", "GPU-aa22-1", "GPU-bb33-2"});
}

AllowedDevices allowed(const std::string& typed, int count, const Variables& environment = {}) {
  const DeviceChoice choice = read_settings({{"GUARD_DEVICES", typed}}).settings.devices;
  return allowed_devices(choice, count, [&](auto name) -> std::optional<std::string_view> {
    const auto found = environment.find(name);
    if (found == environment.end()) return std::nullopt;
    return found->second;
  });
}

TEST(Visibility, IsReadAsNvidiaDocumentsIt) {
  EXPECT_EQ(visible(std::nullopt), 3);
  const std::map<std::string, int> counts = {
      {"", 0},      {"-1", 0},       {"2,0", 2},    {"0, 1", 2},          {"0,2,-1,1", 2},
      {"1,7,0", 1}, {"0,none,1", 1}, {"GPU-bb", 1}, {"GPU-aa2,GPU-b", 2}, {"GPU-cc,0", 0}};
  for (const auto& [variable, count] : counts) EXPECT_EQ(visible(variable), count) << variable;
}

TEST(Visibility, IsLeftToTheDriverWhereThereIsDoubt) {
  for (const char* variable : {"0,0", "MIG-1234", "GPU-aa", "0,GPU-bb", "1x", "gpu-bb", "'0'"}) {
    EXPECT_EQ(visible(variable), std::nullopt) << variable;
  }
}

TEST(Devices, TheInnermostLauncherWins) {
  Variables launchers;
  int rank = 0;
  for (const char* name :
       {"SLURM_LOCALID", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "LOCAL_RANK"}) {
    launchers[name] = std::to_string(rank);
    EXPECT_EQ(allowed("Local-Rank", 4, launchers).devices, std::vector{rank++});
  }
  EXPECT_EQ(allowed("local_rank", 1, launchers).devices, std::vector{0});
  EXPECT_EQ(allowed("local_rank", 2, launchers).devices, std::vector{1});
  EXPECT_NE(allowed("local_rank", 2, launchers).warning, "");
}

TEST(Devices, AChoiceOfNoDeviceIsAnError) {
  EXPECT_TRUE(allowed("local_rank", 2).parse_error);
  EXPECT_TRUE(allowed("local_rank", 2, {{"LOCAL_RANK", "-1"}}).parse_error);
  EXPECT_TRUE(allowed("2,3", 2).parse_error);
  EXPECT_FALSE(allowed(" 1, 3 ", 2).parse_error);
  for (const char* typed : {",", "0 1", "-1", "localrank", "0;1"}) {
    EXPECT_EQ(read_settings({{"GUARD_DEVICES", typed}}).errors.size(), 1U) << typed;
  }
}

}  // namespace
}  // namespace guard
