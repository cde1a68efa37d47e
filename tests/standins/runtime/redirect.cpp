// CuPy links NVIDIA's runtime statically, so no preload can replace it by name. Its modules keep
// their symbol tables, though: as each one loads, its copy of every function that the stand-in has
// is overwritten, in memory, with a jump to ours. This library exports no CUDA name, so the guard
// sees what it sees of any static runtime: the driver calls alone.
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace {

using Functions = std::map<std::string, char*>;

template <typename T>
std::vector<T> read_at(std::ifstream& file, size_t offset, size_t bytes) {
  std::vector<T> items(bytes / sizeof(T));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(bytes));
  return items;
}

Functions runtime_functions(const Dl_info& library) {
  std::ifstream file(library.dli_fname, std::ios::binary);
  const auto& header = *static_cast<const Elf64_Ehdr*>(library.dli_fbase);
  const auto sections =
      read_at<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));

  Functions functions;
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    const Elf64_Shdr& strings = sections[table.sh_link];
    const auto names = read_at<char>(file, strings.sh_offset, strings.sh_size);
    for (const Elf64_Sym& symbol : read_at<Elf64_Sym>(file, table.sh_offset, table.sh_size)) {
      const std::string_view name = &names[symbol.st_name];
      // The compiler's own parts of a function are called NAME.cold and the like.
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && name.find('.') == std::string_view::npos &&
          (name.starts_with("cuda") || name.starts_with("__cuda"))) {
        functions.emplace(name, static_cast<char*>(library.dli_fbase) + symbol.st_value);
      }
    }
  }
  return functions;
}

void protect(char* start, size_t bytes, int access) {
  const size_t into_page = reinterpret_cast<uintptr_t>(start) % getpagesize();
  if (mprotect(start - into_page, into_page + bytes, access) != 0) {
    std::perror("stand-in runtime: cannot redirect a static runtime");
    std::abort();
  }
}

// NVIDIA's functions start 16 bytes apart or more, so the jump fits in the shortest.
void redirect(char* function, const char* replacement) {
  unsigned char jump[] = {0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};  // movabs, jmp *%rax
  std::memcpy(jump + 2, &replacement, sizeof replacement);
  protect(function, sizeof jump, PROT_READ | PROT_WRITE);
  std::memcpy(function, jump, sizeof jump);
  protect(function, sizeof jump, PROT_READ | PROT_EXEC);
}

}  // namespace

// Every library calls this profiling hook, where one is defined, before its constructors.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
  Dl_info caller{};
  Dl_info self{};
  if (dladdr(__builtin_return_address(0), &caller) == 0) return;
  if (!std::strstr(caller.dli_fname, "/cupy") || !std::strstr(caller.dli_fname, ".cpython-"))
    return;
  if (dladdr(reinterpret_cast<void*>(&redirect), &self) == 0) return;

  static const Functions ours = runtime_functions(self);
  for (const auto& [name, function] : runtime_functions(caller)) {
    if (ours.contains(name)) redirect(function, ours.at(name));
  }
}
