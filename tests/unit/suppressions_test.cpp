#include "policies/suppressions.hpp"

#include <fnmatch.h>
#include <gtest/gtest.h>

#include <random>

#include "tests/unit/stacks.hpp"

namespace guard {
namespace {

bool lets_through(const std::string& rules) {
  Suppressions suppressions;
  EXPECT_EQ(suppressions.read(rules), std::vector<std::string>{});
  const Stack stack{
      {script("/work space/metrics/logger.py", "flush"), installed("deepspeed/engine.py", "step")},
      {native("libsolver.so", "ns::fetch")}};
  return suppressions.match(stack).test(static_cast<size_t>(Kind::transfer));
}

std::string error_in(const std::string& rules) { return Suppressions().read(rules).at(0); }

TEST(Suppressions, MatchTheSiteFromAnySlashOn) {
  for (const char* rule : {"transfer:metrics/logger.py:flush", "transfer:logger.py:*", "*:*:flush",
                           "transfer:/work space/*", "transfer:logger.py"}) {
    EXPECT_TRUE(lets_through(rule)) << rule;
  }
  for (const char* rule : {"transfer:ogger.py:flush", "init:*", "transfer:*/deepspeed/*"}) {
    EXPECT_FALSE(lets_through(rule)) << rule;
  }
}

bool matches_site(const std::string& rule, const Frame& frame) {
  Suppressions suppressions;
  EXPECT_EQ(suppressions.read("transfer:" + rule), std::vector<std::string>{});
  const Stack stack = frame.is_python() ? Stack{{frame}, {}} : Stack{{}, {frame}};
  return suppressions.match(stack).test(static_cast<size_t>(Kind::transfer));
}

TEST(Suppressions, NameAQualifiedFunctionALineOrAnOffset) {
  Frame method = script("/work/model.py", "forward");
  method.position = 17;
  EXPECT_TRUE(matches_site("model.py:Block.forward", method)) << "Python 3.10 names no class";
  method.qualname = "Metrics.forward";
  for (const char* rule : {"model.py:Metrics.forward", "model.py:forward", "model.py:17"}) {
    EXPECT_TRUE(matches_site(rule, method)) << rule;
  }
  for (const char* rule :
       {"model.py:Block.forward", "model.py:1", "other.py:17", "model.py:M*", "model.py:1*"}) {
    EXPECT_FALSE(matches_site(rule, method)) << rule;
  }

  Frame stripped = native("prog", "");
  stripped.position = 0x11a9;
  EXPECT_TRUE(matches_site("prog:0x11a9", stripped));
  EXPECT_TRUE(matches_site("prog:", stripped));
  EXPECT_FALSE(matches_site("prog:0x11b0", stripped));
}

TEST(Suppressions, UnderMatchesEveryFrame) {
  EXPECT_TRUE(lets_through("transfer:under */deepspeed/*"));
  EXPECT_TRUE(lets_through("transfer:under libsolver.so:ns::fetch"));
  EXPECT_FALSE(lets_through("transfer:under */accelerate/*"));
}

TEST(Suppressions, AreReadAsPeopleSaveThem) {
  EXPECT_TRUE(lets_through("\xEF\xBB\xBF# known\r\n\r\n  Transfer : logger.py:flush \t# why\r\n"));
}

TEST(Glob, AgreesWithFnmatch) {
  std::minstd_rand random(1);
  const auto word = [&](const std::vector<std::string>& parts) {
    std::string text;
    for (size_t left = random() % 7; left > 0; --left) text += parts[random() % parts.size()];
    return text;
  };
  for (int turn = 0; turn < 200'000; ++turn) {
    const std::string pattern =
        word({"a", "b", "*", "*", "?", "[a-b]", "[!a]", "[]*]", "\\*", "/"});
    const std::string text = word({"a", "a", "b", "*", "]", "/"});
    ASSERT_EQ(matches_glob(pattern, text), fnmatch(pattern.c_str(), text.c_str(), 0) == 0)
        << pattern << " on " << text;
  }
  EXPECT_TRUE(matches_glob("operator[", "operator["));
}

TEST(Glob, MayStartAtAnySlashOfThePathButNotOfTheFunction) {
  const std::string path = "/a/lib/lib/x.py";
  for (const char* pattern : {"lib/x.py:*", "/lib/x.py:*", "x.py:operator/f", "l*/x*f"}) {
    EXPECT_TRUE(matches_glob(pattern, path + ":operator/f", path.size())) << pattern;
  }
  for (const char* pattern : {"ib/x.py:*", "f", "x.py", ".py:*"}) {
    EXPECT_FALSE(matches_glob(pattern, path + ":operator/f", path.size())) << pattern;
  }
}

TEST(Suppressions, WhatIsTooLongOrNotUtf8NamesItsCause) {
  EXPECT_NE(error_in("init:" + std::string(5000, 'a')).find("4096 bytes"), std::string::npos);
  EXPECT_TRUE(error_in({"\xFF\xFEi\0n\0i\0t\0", 10}).ends_with("save it as UTF-8"));
}

TEST(Suppressions, ABadRuleNamesItsLineAndCause) {
  EXPECT_TRUE(error_in("\r\nlogger.py").starts_with("line 2 (logger.py): it has no kind"));
  EXPECT_TRUE(error_in("transfers:*").ends_with("write transfer"));
  EXPECT_TRUE(error_in("transfer:logger.py:flush:41").ends_with("or file:line"));
  EXPECT_NE(error_in("transfer:under").find("no pattern"), std::string::npos);
}

}  // namespace
}  // namespace guard
