#include "shim/report/escaping.hpp"

#include <gtest/gtest.h>

namespace guard {
namespace {

TEST(Escaping, JsonHoldsAnyBytes) {
  EXPECT_EQ(json_string("a\"\\\n größe"), R"("a\"\\\u000a größe")");
  EXPECT_EQ(json_string("\xed\xa0\x80"), R"("\ufffd\ufffd\ufffd")");
  EXPECT_EQ(json_string("\xc3"), R"("\ufffd")");
}

TEST(Escaping, ATerminalSeesNoControlCharacter) {
  EXPECT_EQ(printable("\x1b[2J\r\xc2\x9b größe"), R"(\x1b[2J\x0d\xc2\x9b größe)");
}

}  // namespace
}  // namespace guard
