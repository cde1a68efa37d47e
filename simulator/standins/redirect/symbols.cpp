#include "redirect/symbols.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace standin {
namespace {

bool is_in_family(const char* name, std::string_view prefix) {
  if (name[0] == '_' && name[1] == '_') name += 2;
  if (std::strncmp(name, prefix.data(), prefix.size()) != 0) return false;
  // The compiler's own parts of a function are called NAME.cold and the like.
  return name[prefix.size()] >= 'A' && name[prefix.size()] <= 'Z' && !std::strchr(name, '.');
}

}  // namespace

SymbolFile::SymbolFile(const link_map& module) : bias_(module.l_addr) {
  const int file = open(*module.l_name ? module.l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  const auto size = static_cast<size_t>(lseek(file, 0, SEEK_END));
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (mapped != MAP_FAILED) file_ = {static_cast<char*>(mapped), size};
  close(file);
}

SymbolFile::~SymbolFile() {
  if (!file_.empty()) munmap(file_.data(), file_.size());
}

// The loader has checked the segments, but nothing has checked the sections.
template <typename T>
std::span<const T> SymbolFile::items(size_t offset, size_t bytes) const {
  if (offset > file_.size() || bytes > file_.size() - offset) return {};
  return {reinterpret_cast<const T*>(file_.data() + offset), bytes / sizeof(T)};
}

template <typename Visit>
void SymbolFile::for_each(Table table, Visit visit) const {
  const auto header = items<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr));
  if (header.empty()) return;
  const auto sections =
      items<Elf64_Shdr>(header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != table || section.sh_link >= sections.size()) continue;
    const Elf64_Shdr& strings = sections[section.sh_link];
    const auto names = items<char>(strings.sh_offset, strings.sh_size);
    if (names.empty() || names.back() != '\0') continue;
    for (const Elf64_Sym& symbol : items<Elf64_Sym>(section.sh_offset, section.sh_size)) {
      if (symbol.st_name < names.size()) visit(symbol, &names[symbol.st_name]);
    }
  }
}

bool SymbolFile::imports(std::string_view wanted) const {
  bool found = false;
  for_each(kExported, [&](const Elf64_Sym& symbol, const char* name) {
    found = found || (symbol.st_shndx == SHN_UNDEF && name == wanted);
  });
  return found;
}

std::vector<Symbol> SymbolFile::functions(Table table, std::string_view prefix) const {
  std::vector<Symbol> found;
  for_each(table, [&](const Elf64_Sym& symbol, const char* name) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
        is_in_family(name, prefix)) {
      found.push_back({name, reinterpret_cast<char*>(bias_ + symbol.st_value), symbol.st_size});
    }
  });
  return found;
}

}  // namespace standin
