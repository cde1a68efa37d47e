#include "shim/host/modules.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "shim/host/files.hpp"
#include "shim/interpose/arch/facts.hpp"

namespace guard {
namespace {

void* definition_past_us(std::string_view name, bool stops_at_libc) {
  bool past_us = false;
  void* address = nullptr;
  find_module([&](const Module& module) {
    if (past_us) address = module.find(name);
    past_us = past_us || module.is_ours();
    return address != nullptr || (stops_at_libc && module.soname().starts_with("libc.so."));
  });
  return address;
}

}  // namespace

Module::Module(const dl_phdr_info& info)
    : path_(info.dlpi_name != nullptr ? info.dlpi_name : ""),
      base_(info.dlpi_addr),
      segments_(info.dlpi_phdr, info.dlpi_phnum) {}

const ElfW(Dyn) * Module::dynamic_entry(ElfW(Sxword) tag) const {
  for (const auto& segment : segments_) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(base_ + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry;
    }
  }
  return nullptr;
}

template <typename T>
const T* Module::table(ElfW(Sxword) tag) const {
  const ElfW(Dyn)* entry = dynamic_entry(tag);
  if (entry == nullptr) return nullptr;
  // The loader adds the base to these, except where it cannot write, as in the vDSO.
  const uintptr_t address = entry->d_un.d_ptr;
  return reinterpret_cast<const T*>(address < base_ ? base_ + address : address);
}

std::string_view Module::soname() const {
  const ElfW(Dyn)* entry = dynamic_entry(DT_SONAME);
  return entry != nullptr ? table<char>(DT_STRTAB) + entry->d_un.d_val : "";
}

std::string Module::mapped_file() const {
  std::string found = path().empty() ? program_path() : std::string(path());
  const auto address = reinterpret_cast<uintptr_t>(code().data());
  InputFile("/proc/self/maps").for_each_line([&](std::string_view line) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    const char* dash = std::from_chars(line.begin(), line.end(), start, 16).ptr;
    if (start > address || dash == line.end()) return;
    std::from_chars(dash + 1, line.end(), end, 16);
    const size_t slash = line.find('/');
    if (address < end && slash != std::string_view::npos) found = line.substr(slash);
  });
  return found;
}

std::string Module::file() const {
  if (path().starts_with('/')) return std::string(path());
  return path().empty() ? program_path() : mapped_file();
}

bool Module::is_loaded() const {
  const auto same = [this](const Module& other) {
    return other.segments_.data() == segments_.data() && other.segments_.size() == segments_.size();
  };
  return find_module(same).has_value();
}

bool Module::contains(const void* address, unsigned flags) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - base_;
  return std::any_of(segments_.begin(), segments_.end(), [=](const auto& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags &&
           offset - segment.p_vaddr < segment.p_memsz;
  });
}

std::span<const char> Module::code() const {
  for (const auto& segment : segments_) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_X)) == (PF_R | PF_X)) {
      return {reinterpret_cast<const char*>(base_ + segment.p_vaddr), segment.p_filesz};
    }
  }
  return {};
}

const char* Module::fini() const { return table<char>(DT_FINI); }

void* Module::definition(size_t index, std::string_view name) const {
  constexpr ElfW(Half) hidden_version = 0x8000;
  const ElfW(Sym)& symbol = table<ElfW(Sym)>(DT_SYMTAB)[index];
  if (symbol.st_shndx == SHN_UNDEF || table<char>(DT_STRTAB) + symbol.st_name != name) {
    return nullptr;
  }
  const auto* versions = table<ElfW(Half)>(DT_VERSYM);
  if (versions != nullptr && (versions[index] & hidden_version) != 0) return nullptr;
  if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return nullptr;
  return reinterpret_cast<void*>(base_ + symbol.st_value);
}

void* Module::find(std::string_view name) const {
  if (const auto* header = table<uint32_t>(DT_GNU_HASH); header != nullptr && header[0] != 0) {
    const uint32_t bucket_count = header[0];
    const uint32_t first_hashed = header[1];
    const uint32_t* buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
    const uint32_t* chain = buckets + bucket_count;
    uint32_t hash = 5381;
    for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
    for (uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
      const uint32_t link = chain[index - first_hashed];
      void* address = (link | 1) == (hash | 1) ? definition(index, name) : nullptr;
      if (address != nullptr || (link & 1) != 0) return address;
    }
  } else if (const auto* old_header = table<uint32_t>(DT_HASH)) {
    for (uint32_t index = 1; index < old_header[1]; ++index) {
      if (void* address = definition(index, name)) return address;
    }
  }
  return nullptr;
}

std::vector<std::string_view> Module::imports() const {
  // In both kinds of hash table, word 1 is an index past the last undefined symbol.
  const auto* header = table<uint32_t>(dynamic_entry(DT_GNU_HASH) ? DT_GNU_HASH : DT_HASH);
  const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
  const auto* strings = table<char>(DT_STRTAB);
  std::vector<std::string_view> names;
  for (uint32_t index = 1; header != nullptr && index < header[1]; ++index) {
    if (symbols[index].st_shndx == SHN_UNDEF) names.emplace_back(strings + symbols[index].st_name);
  }
  return names;
}

std::vector<std::string_view> Module::needed() const {
  std::vector<std::string_view> names;
  for (const auto* entry = dynamic_entry(DT_NEEDED); entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED) names.emplace_back(table<char>(DT_STRTAB) + entry->d_un.d_val);
  }
  return names;
}

// Skips the leading relative relocations, which name no symbol and are the great majority.
std::array<std::span<const ElfW(Rela)>, 2> Module::relocations() const {
  const auto number = [this](ElfW(Sxword) tag) -> size_t {
    const ElfW(Dyn)* entry = dynamic_entry(tag);
    return entry != nullptr ? entry->d_un.d_val : 0;
  };
  const std::span calls(table<ElfW(Rela)>(DT_JMPREL), number(DT_PLTRELSZ) / sizeof(ElfW(Rela)));
  const std::span others(table<ElfW(Rela)>(DT_RELA), number(DT_RELASZ) / sizeof(ElfW(Rela)));
  return {calls, others.subspan(std::min(others.size(), number(DT_RELACOUNT)))};
}

void Module::for_each_reference(Words prefixes,
                                const std::function<void(const Reference&)>& visit) const {
  using Kind = Reference::Kind;
  const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
  const auto* strings = table<char>(DT_STRTAB);
  const auto* versions = table<ElfW(Half)>(DT_VERSYM);
  for (const auto part : relocations()) {
    for (const auto& relocation : part) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      const Kind kind = type == arch::call_relocation   ? Kind::call
                        : type == arch::copy_relocation ? Kind::copy
                                                        : Kind::address;
      const bool is_address = type == arch::import_relocation || type == arch::pointer_relocation;
      if (kind == Kind::address && !is_address) continue;
      const size_t index = ELF64_R_SYM(relocation.r_info);
      const char* name = strings + symbols[index].st_name;
      const auto begins_it = [name](std::string_view prefix) {
        return name[0] == prefix[0] && std::strncmp(name, prefix.data(), prefix.size()) == 0;
      };
      if (relocation.r_addend != 0 || std::ranges::none_of(prefixes, begins_it)) continue;
      visit({name, reinterpret_cast<void**>(base_ + relocation.r_offset), kind,
             symbols[index].st_size, ELF64_ST_BIND(symbols[index].st_info) == STB_WEAK,
             versions != nullptr && versions[index] > VER_NDX_GLOBAL});
    }
  }
}

void* Module::rebind(std::string_view name, void* function) const {
  void* before = nullptr;
  for_each_reference({name}, [&](const Reference& reference) {
    void* held = *reference.slot;
    if (reference.name == name && fill(reference.slot, function)) before = held;
  });
  return before;
}

bool Module::overwrite(void* place, const void* bytes, size_t size) const {
  const uintptr_t page_mask = ~static_cast<uintptr_t>(getpagesize() - 1);
  const uintptr_t offset = reinterpret_cast<uintptr_t>(place) - base_;
  bool is_writable = false;
  bool is_sealed = false;
  for (const auto& segment : segments_) {
    if (offset - segment.p_vaddr >= segment.p_memsz) continue;
    is_writable |= segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0;
    // RELRO makes only whole pages read-only.
    is_sealed |= segment.p_type == PT_GNU_RELRO &&
                 offset < ((segment.p_vaddr + segment.p_memsz) & page_mask);
  }
  void* page = reinterpret_cast<void*>((base_ + offset) & page_mask);
  const size_t length = ((base_ + offset) & ~page_mask) + size;
  if (!is_writable || (is_sealed && mprotect(page, length, PROT_READ | PROT_WRITE) != 0)) {
    return false;
  }
  if (size == sizeof(void*)) {  // another thread may be calling through it
    __atomic_store_n(static_cast<void**>(place), *static_cast<void* const*>(bytes),
                     __ATOMIC_RELAXED);
  } else {
    std::memcpy(place, bytes, size);
  }
  if (is_sealed) mprotect(page, length, PROT_READ);
  return true;
}

std::span<void* const> Module::data() const {
  std::span<void* const> last;
  for (const auto& segment : segments_) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const uintptr_t start = (base_ + segment.p_vaddr + 7) & ~uintptr_t{7};
    const uintptr_t end = std::max(start, base_ + segment.p_vaddr + segment.p_memsz);
    last = {reinterpret_cast<void* const*>(start), (end - start) / sizeof(void*)};
  }
  return last;
}

std::optional<Module> module_at(const void* address) {
  return find_module([address](const Module& module) { return module.contains(address); });
}

std::optional<Module> module_defining(std::string_view function) {
  return find_module([function](const Module& module) { return module.find(function); });
}

bool is_ours(const void* address) {
  const auto module = module_at(address);
  return module && module->is_ours();
}

void* next_definition(std::string_view name) { return definition_past_us(name, false); }

void* early_definition(std::string_view name) { return definition_past_us(name, true); }

bool is_code(const void* address) {
  const auto module = module_at(address);
  return !module || module->has_code_at(address);
}

}  // namespace guard
