#include <gtest/gtest.h>

#include "policies/command_line.hpp"
#include "policies/labels.hpp"
#include "policies/log_path.hpp"

namespace guard {
namespace {

std::string_view script_of(std::string_view command) { return script_name(split(command, ' ')); }

TEST(ScriptName, IsNeverAnArgumentOrCode) {
  EXPECT_EQ(script_of("/env/bin/python3.12 -W error a/train.py secret"), "train.py");
  EXPECT_EQ(script_of("python --check-hash-based-pycs never -mpytest secret"), "pytest");
  EXPECT_EQ(script_of("python -Bcsecret"), "-c");
  EXPECT_EQ(script_of("python - secret"), "python");
  EXPECT_EQ(script_of("python -m"), "python");
  EXPECT_EQ(script_of("julia -t 4 src/solve.jl secret.jl"), "solve.jl");
  EXPECT_EQ(script_of("julia -e secret.jl"), "julia");
  EXPECT_EQ(script_of("./server -c secret"), "server");
  EXPECT_EQ(script_of(""), "");
}

TEST(Labels, AnErrorLeavesThemAlone) {
  Labels labels;
  EXPECT_FALSE(read_labels("a = 1, b=x=y,", labels));
  EXPECT_TRUE(read_labels("c=1,d", labels));
  EXPECT_EQ(labels, (Labels{{"a", "1"}, {"b", "x=y"}}));
}

TEST(LogPath, IsSharedUpToWhatIsOneUsers) {
  const LogPathValues values{"7", "node", "0", [] { return "ada"; },
                             [](std::string_view name) { return name; }};
  const LogPath path = expand_log_path("/a/%%u/%h/%q{JOB}/%u/%p", values);
  EXPECT_EQ(path.text, "/a/%u/node/JOB/ada/7");
  EXPECT_EQ(path.text.substr(0, path.shared_size), "/a/%u/node/JOB/");
}

}  // namespace
}  // namespace guard
