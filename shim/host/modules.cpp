#include "shim/host/modules.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace guard {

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

bool Module::is_loaded() const {
  const auto same = [this](const Module& other) {
    return other.segments_.data() == segments_.data() && other.segments_.size() == segments_.size();
  };
  return find_module(same).has_value();
}

bool Module::contains(const void* address) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - base_;
  return std::any_of(segments_.begin(), segments_.end(), [offset](const auto& segment) {
    return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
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
  // Word 1 of either table is past the last undefined symbol.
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

std::vector<Module::Slot> Module::slots() const {
  std::vector<Slot> found;
  const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
  const auto* strings = table<char>(DT_STRTAB);
  for (const auto& [tag, size_tag] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    const ElfW(Dyn)* size = dynamic_entry(size_tag);
    const size_t count = size != nullptr ? size->d_un.d_val / sizeof(ElfW(Rela)) : 0;
    for (const auto& relocation : std::span(table<ElfW(Rela)>(tag), count)) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64) continue;
      const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx != SHN_UNDEF || relocation.r_addend != 0) continue;
      found.push_back(
          {strings + symbol.st_name, reinterpret_cast<void**>(base_ + relocation.r_offset)});
    }
  }
  return found;
}

bool Module::fill(const Slot& slot, void* address) const {
  const uintptr_t page_mask = ~static_cast<uintptr_t>(getpagesize() - 1);
  const uintptr_t offset = reinterpret_cast<uintptr_t>(slot.place) - base_;
  bool is_writable = false;
  bool is_sealed = false;
  for (const auto& segment : segments_) {
    if (offset - segment.p_vaddr >= segment.p_memsz) continue;
    is_writable |= segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0;
    // The loader seals whole pages only.
    is_sealed |= segment.p_type == PT_GNU_RELRO &&
                 offset < ((segment.p_vaddr + segment.p_memsz) & page_mask);
  }
  void* page = reinterpret_cast<void*>((base_ + offset) & page_mask);
  if (!is_writable || (is_sealed && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)) return false;
  __atomic_store_n(slot.place, address, __ATOMIC_RELAXED);
  if (is_sealed) mprotect(page, 1, PROT_READ);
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

void* next_definition(std::string_view name) {
  bool past_us = false;
  void* address = nullptr;
  find_module([&](const Module& module) {
    if (past_us) address = module.find(name);
    past_us = past_us || module.contains(&unload_epoch);
    return address != nullptr;
  });
  return address;
}

LoadCounts load_counts() {
  LoadCounts counts;
  const NoFork no_fork;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        *static_cast<LoadCounts*>(data) = {info->dlpi_adds, info->dlpi_subs};
        return 1;
      },
      &counts);
  return counts;
}

}  // namespace guard
