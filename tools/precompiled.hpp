// The standard headers that nearly every file of the library reaches. Compiling them once saves a
// third of the build's time. Each file still includes what it needs.
#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>
