#include "policies/judge.hpp"

#include <gtest/gtest.h>

#include "policies/frameworks/all.hpp"

namespace guard {
namespace {

using enum Verdict;

constexpr Operation download{Kind::transfer, "copy", 0, 4, Direction::device_to_host};

Ruling rule(const Variables& variables, Origin origin = {}, const Scope& scope = {}) {
  return judge(read_settings(variables).settings, scope, download, origin, {});
}

TEST(Judge, TheFiveLevelsFollowJax) {
  const std::vector<std::tuple<std::string, Verdict, Verdict, Verdict>> table = {
      {"allow", allow, allow, allow},
      {"log", logged, allow, allow},
      {"disallow", refused, allow, allow},
      {"log_explicit", logged, logged, logged},
      {"disallow_explicit", refused, refused, logged}};
  for (const auto& [level, implicit, requested, internal] : table) {
    const Variables variables{{"GUARD_TRANSFER", level}};
    EXPECT_EQ(rule(variables).verdict, implicit) << level;
    EXPECT_EQ(rule(variables, {nullptr, Intent::requested}).verdict, requested) << level;
    EXPECT_EQ(rule(variables, {}, {.is_explicit = true}).verdict, requested) << level;
    EXPECT_EQ(rule(variables, {nullptr, Intent::internal}).verdict, internal) << level;
  }
}

TEST(Judge, AuditNeitherRefusesNorDefers) {
  const Variables variables{
      {"GUARD_MODE", "audit"}, {"GUARD_TRANSFER", "disallow"}, {"GUARD_CONTEXT", "defer"}};
  EXPECT_EQ(rule(variables).verdict, would_refuse);
  EXPECT_EQ(screen(read_settings(variables).settings, {}, {Kind::context, "retain"}), logged);
}

TEST(Judge, ACopyWhoseFailureAbortsFailsTheProcessInstead) {
  const Ruling ruling = rule({{"GUARD_TRANSFER", "disallow"}}, {&frameworks::tensorflow});
  EXPECT_EQ(ruling.verdict, failed);
  EXPECT_TRUE(ruling.cannot_be_refused);
}

TEST(Judge, OnlyAnAuditWithALogAndNoLevelLogsExplicitCopies) {
  const Origin requested{nullptr, Intent::requested};
  Variables variables{{"GUARD_MODE", "audit"}};
  EXPECT_EQ(rule(variables, requested).verdict, allow);
  variables["GUARD_LOG"] = "log";
  EXPECT_TRUE(rule(variables, requested).is_informational);
  EXPECT_TRUE(rule(variables, {}, {.is_explicit = true}).is_informational);
  EXPECT_FALSE(rule(variables).is_informational);
  EXPECT_EQ(rule(variables, {nullptr, Intent::internal}).verdict, allow);
  variables["GUARD_TRANSFER"] = "log";
  EXPECT_EQ(rule(variables, requested).verdict, allow);
}

TEST(Judge, NoSuppressionLiftsTheMemoryLimit) {
  const Settings settings = read_settings({{"GUARD_TRANSFER", "disallow"}}).settings;
  EXPECT_EQ(judge(settings, {}, download, {}, ~KindSet()).verdict, allow);
  EXPECT_EQ(judge(settings, {}, {Kind::memory, "allocate"}, {}, ~KindSet()).verdict, refused);
}

}  // namespace
}  // namespace guard
