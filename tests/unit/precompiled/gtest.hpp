// Every unit test includes these, so they are compiled once.
#include <gtest/gtest.h>

#include "tools/precompiled.hpp"
