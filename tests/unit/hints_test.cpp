#include "policies/hints.hpp"

#include <gtest/gtest.h>

namespace guard {
namespace {

// The environment after the library has loaded into a process that started with this one.
Variables after_loading(Variables environment) {
  Variables marks = environment;
  std::erase_if(marks, [](const auto& entry) { return !entry.first.starts_with(hint_mark); });
  const HintPlan hint_plan =
      choose_hints(read_settings(environment).settings, marks, [&](auto name) {
        const auto found = environment.find(name);
        return found == environment.end() ? std::nullopt
                                          : std::optional<std::string_view>(found->second);
      });
  for (const auto& [name, value] : hint_plan.changes) {
    environment.erase(name);
    if (value) environment[name] = *value;
  }
  return environment;
}

TEST(Hints, NoneIsSetUnaskedOrInAudit) {
  EXPECT_EQ(after_loading({}), Variables{});
  const Variables audit{{"GUARD_MODE", "audit"}, {"GUARD_CPU_ONLY", "1"}};
  EXPECT_EQ(after_loading(audit), audit);
}

TEST(Hints, AChildTakesBackWhatItInheritedButNotWhatTheUserChanged) {
  Variables child = after_loading({{"GUARD_CPU_ONLY", "1"}, {"CUDA_VISIBLE_DEVICES", "3"}});
  EXPECT_EQ(child["CUDA_VISIBLE_DEVICES"], "");
  EXPECT_EQ(after_loading(child), child);
  child.erase("GUARD_CPU_ONLY");
  child["JAX_PLATFORMS"] = "tpu";
  EXPECT_EQ(after_loading(child),
            (Variables{{"CUDA_VISIBLE_DEVICES", "3"}, {"JAX_PLATFORMS", "tpu"}}));
}

}  // namespace
}  // namespace guard
