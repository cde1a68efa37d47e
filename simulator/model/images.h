#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

namespace cudasim {

// The names in a cubin, PTX text or fat binary.
class Image {
 public:
  // Fails if the bytes are none of those.
  explicit Image(const void* bytes);

  bool has_kernel(const std::string& name) const;
  // Known for cubins only.
  std::optional<size_t> variable_size(const std::string& name) const;

 private:
  void read_cubin(const char* bytes);
  void read_ptx(std::string_view text);

  bool opaque_ = false;  // a fat binary is compressed, so it is taken to hold any kernel
  std::set<std::string> kernels_;
  std::map<std::string, size_t> variables_;
};

}  // namespace cudasim
