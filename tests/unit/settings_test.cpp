#include "policies/settings.hpp"

#include <gtest/gtest.h>

namespace guard {
namespace {

constexpr uint64_t gib = uint64_t{1} << 30;

uint64_t limit_of(const std::string& typed) {
  const Reading reading = read_settings({{"GUARD_MEMORY_LIMIT", typed}});
  EXPECT_TRUE(reading.errors.empty()) << typed;
  return reading.settings.memory_limit.value_or(Amount{}).of(16 * gib);
}

std::string error_for(const std::string& name, const std::string& typed) {
  const Reading reading = read_settings({{name, typed}});
  return reading.errors.size() == 1 ? reading.errors[0] : "no single error";
}

TEST(Settings, EverySpellingOfAnAmountMeansTheSame) {
  for (const char* typed : {"8G", "8g", "8Gi", "8GiB", "8 GiB", "8192m", "8589934592", "50%", "0.5",
                            ".5", "50 %", " 8G\r", "\"8G\"", "'8G'"}) {
    EXPECT_EQ(limit_of(typed), 8 * gib) << typed;
  }
  EXPECT_EQ(limit_of("1.5G"), 3 * gib / 2);
  EXPECT_EQ(limit_of("512B"), 512U);
  EXPECT_EQ(limit_of("8GB"), 8'000'000'000U);
  EXPECT_EQ(limit_of("500MB"), 500'000'000U);
  EXPECT_EQ(limit_of("1048576"), 1048576U);
}

TEST(Settings, ABadAmountNamesTheVariableTheValueAndAFix) {
  for (const std::string typed : {"8", "0", "1048575", "-1G", "8X", "1,5G", "150%", "1.5", "G",
                                  "1e9", "0.5B", "99999999999T", "8G 8G"}) {
    const std::string error = error_for("GUARD_MEMORY_LIMIT", typed);
    EXPECT_TRUE(error.starts_with("GUARD_MEMORY_LIMIT=" + typed + " cannot be used: ")) << error;
    EXPECT_NE(error.find("; "), std::string::npos) << error;
  }
  EXPECT_TRUE(error_for("GUARD_MEMORY_LIMIT", "8").ends_with("write 8G or 8%"));
}

TEST(Settings, ASmallBareNumberIsFineAsASize) {
  EXPECT_EQ(read_settings({{"GUARD_TRANSFER_MIN_SIZE", "64"}}).settings.transfer_min_size, 64U);
}

TEST(Settings, WordsIgnoreCaseBlanksQuotesAndDashes) {
  for (const char* typed : {"log_explicit", "LOG-EXPLICIT", " 'Log_Explicit' \r"}) {
    EXPECT_EQ(read_settings({{"GUARD_TRANSFER", typed}}).settings.transfer,
              TransferLevel::log_explicit);
  }
}

TEST(Settings, BooleansHaveFourSpellingsEach) {
  for (const char* typed : {"1", "true", "YES", "On", "0", "False", "no", "OFF"}) {
    const Reading reading = read_settings({{"GUARD_CPU_ONLY", typed}});
    EXPECT_TRUE(reading.errors.empty());
    EXPECT_EQ(reading.settings.cpu_only, std::string("1 true YES On").find(typed) < 99) << typed;
  }
  EXPECT_TRUE(error_for("GUARD_CPU_ONLY", "2").ends_with("write 1 or 0"));
}

TEST(Settings, PathsKeepTheirCaseAndDashes) {
  EXPECT_EQ(read_settings({{"GUARD_LOG", " \"My-Logs/%p\"\r"}}).settings.log, "My-Logs/%p");
  EXPECT_NE(error_for("GUARD_LOG", "%x").find("%x stands for nothing"), std::string::npos);
}

TEST(Settings, EmptyMeansUnset) {
  const Reading reading = read_settings({{"GUARD_INIT", ""}, {"GUARD_MEMORY_LIMIT", " '' "}});
  EXPECT_TRUE(reading.errors.empty());
  EXPECT_TRUE(reading.settings.given.empty());
}

TEST(Settings, AnExitCodeFitsAStatus) {
  EXPECT_EQ(read_settings({{"GUARD_EXIT_CODE", "255"}}).settings.exit_code, 255);
  for (const char* typed : {"256", "-1", "1.0", "one"}) {
    EXPECT_TRUE(error_for("GUARD_EXIT_CODE", typed).ends_with("0 to 255")) << typed;
  }
}

TEST(Settings, AuditLogsWhatIsLeftUnset) {
  const Settings audit = read_settings({{"GUARD_MODE", "audit"}, {"GUARD_INIT", "allow"}}).settings;
  EXPECT_EQ(audit.init, Level::allow);
  EXPECT_EQ(audit.context, Level::log);
  EXPECT_EQ(audit.transfer, TransferLevel::log);
}

TEST(Settings, EveryDefaultInTheTableCanBeTyped) {
  for (const SettingDescription& setting : describe_settings()) {
    const Variables typed{{std::string(setting.name), std::string(setting.fallback)}};
    EXPECT_TRUE(read_settings(typed).errors.empty()) << setting.name;
  }
}

TEST(Settings, TheDefaultsAreTheTables) {
  const Settings settings;
  EXPECT_EQ(settings.storm_threshold, 1000U);
  EXPECT_EQ(settings.log_interval_ms, 60'000U);
  EXPECT_FALSE(settings.has_a_policy());
  EXPECT_TRUE(read_settings({{"GUARD_SYNC", "log"}}).settings.has_a_policy());
}

TEST(Settings, OnlyANameCloseToOursIsWarnedOf) {
  for (const char* name : {"GUARD_MEMORY", "GUARD_CPUONLY", "GUARD_LOG_FILE", "GUARD_init"}) {
    EXPECT_EQ(read_settings({{name, "1"}}).warnings.size(), 1U) << name;
  }
  EXPECT_TRUE(read_settings({{"GUARD_API_TOKEN", "1"}}).warnings.empty());
}

}  // namespace
}  // namespace guard
