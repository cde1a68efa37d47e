// Overwrites the first bytes of a loaded library's functions, in this process's memory only.
#pragma once

#include <string>
#include <vector>

#include "redirect/symbols.h"

namespace standin {

class Patches {
 public:
  void jump(const Symbol& function, const void* replacement);

  // The function will return `status`. Each message is printed once.
  void refuse(const Symbol& function, int status, std::string message);

  // No thread may be running the library's code, so this is for a library that is being loaded.
  void apply();

 private:
  struct Patch {
    char* address;
    std::string code;
  };

  void add(const Symbol& function, std::string code);

  std::vector<Patch> patches_;
};

[[noreturn]] void give_up(const std::string& reason);

}  // namespace standin
