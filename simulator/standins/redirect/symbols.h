// The functions that a loaded module defines, read from its file.
#pragma once

#include <elf.h>
#include <link.h>

#include <span>
#include <string_view>
#include <vector>

namespace standin {

struct Symbol {
  std::string_view name;  // valid while its SymbolFile lives
  char* address;
  size_t size;
};

class SymbolFile {
 public:
  enum Table : Elf64_Word { kExported = SHT_DYNSYM, kAll = SHT_SYMTAB };

  // A file that cannot be read has no symbols.
  explicit SymbolFile(const link_map& module);
  ~SymbolFile();
  SymbolFile(const SymbolFile&) = delete;
  SymbolFile& operator=(const SymbolFile&) = delete;

  bool imports(std::string_view name) const;

  // Those named `prefix` or `__prefix`, and then a capital letter.
  std::vector<Symbol> functions(Table table, std::string_view prefix) const;

 private:
  template <typename T>
  std::span<const T> items(size_t offset, size_t bytes) const;

  template <typename Visit>
  void for_each(Table table, Visit visit) const;

  Elf64_Addr bias_;
  std::span<char> file_;
};

}  // namespace standin
