#include "backend/blas/linker/module.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>

namespace anygemm::blas {
namespace {

constexpr Elf64_Versym kHiddenVersion = 0x8000;

template <typename Target>
Target* at(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF's addresses are numbers.
  return reinterpret_cast<Target*>(address);
}

uintptr_t value_of(const Elf64_Dyn* entries, Elf64_Sxword tag) {
  while (entries->d_tag != DT_NULL && entries->d_tag != tag) ++entries;
  return entries->d_tag == tag ? entries->d_un.d_val : 0;
}

uint32_t gnu_hash_of(std::string_view name) {
  uint32_t hash = 5381;
  for (const unsigned char letter : name) hash = hash * 33 + letter;
  return hash;
}

}  // namespace

Module::Module(const dl_phdr_info& image, bool (*is_wanted)(const char*))
    : path(image.dlpi_name),
      begin(UINTPTR_MAX),
      base_(image.dlpi_addr),
      segments_(image.dlpi_phdr, image.dlpi_phnum) {
  uintptr_t end = 0;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_DYNAMIC) read_dynamic_section(at<Elf64_Dyn>(base_ + segment.p_vaddr), is_wanted);
    if (segment.p_type != PT_LOAD) continue;
    begin = std::min(begin, base_ + segment.p_vaddr);
    end = std::max(end, base_ + segment.p_vaddr + segment.p_memsz);
  }
  bytes = end - begin;
}

void Module::read_dynamic_section(const Elf64_Dyn* entries, bool (*is_wanted)(const char*)) {
  // The dynamic linker has added the base to these, unless the section is read-only.
  const auto address_of = [&](Elf64_Sxword tag) {
    const uintptr_t value = value_of(entries, tag);
    return value != 0 && value < base_ ? base_ + value : value;
  };
  symbols_ = at<Elf64_Sym>(address_of(DT_SYMTAB));
  strings_ = at<char>(address_of(DT_STRTAB));
  versions_ = at<Elf64_Versym>(address_of(DT_VERSYM));
  gnu_hash_ = at<uint32_t>(address_of(DT_GNU_HASH));
  sysv_hash_ = at<uint32_t>(address_of(DT_HASH));
  for (const Elf64_Dyn* entry = entries; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED) needed.emplace_back(strings_ + entry->d_un.d_val);
    if (entry->d_tag == DT_SONAME) soname = strings_ + entry->d_un.d_val;
  }

  const auto read_relocations = [&](Elf64_Sxword table, Elf64_Sxword size, size_t first) {
    const Elf64_Rela* relocations = at<Elf64_Rela>(address_of(table));
    for (size_t i = first; i < value_of(entries, size) / sizeof(Elf64_Rela); ++i) {
      const char* name = strings_ + symbols_[ELF64_R_SYM(relocations[i].r_info)].st_name;
      const uintptr_t slot = base_ + relocations[i].r_offset;
      if (is_wanted(name) && slot % sizeof(void*) == 0 && is_writable_data(slot))
        references.push_back({name, at<void*>(slot)});
    }
  };
  // Relative relocations name no symbol, and come first.
  read_relocations(DT_RELA, DT_RELASZ, value_of(entries, DT_RELACOUNT));
  read_relocations(DT_JMPREL, DT_PLTRELSZ, 0);
}

bool Module::is_writable_data(uintptr_t address) const {
  return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0 &&
           address - (base_ + segment.p_vaddr) < segment.p_memsz;
  });
}

void* Module::definition(std::string_view name) const {
  if (gnu_hash_ != nullptr) {
    const uint32_t bucket_count = gnu_hash_[0];
    const uint32_t first_hashed = gnu_hash_[1];
    const uint32_t* buckets = gnu_hash_ + 4 + 2 * gnu_hash_[2];  // After the header and the Bloom filter.
    const uint32_t* chains = buckets + bucket_count;
    for (uint32_t i = bucket_count != 0 ? buckets[gnu_hash_of(name) % bucket_count] : 0; i != 0; ++i) {
      if (void* function = definition_at(i, name)) return function;
      if ((chains[i - first_hashed] & 1U) != 0) break;
    }
  } else if (sysv_hash_ != nullptr) {
    const uint32_t symbol_count = sysv_hash_[1];
    for (uint32_t i = 1; i < symbol_count; ++i) {
      if (void* function = definition_at(i, name)) return function;
    }
  }
  return nullptr;
}

void* Module::definition_at(uint32_t index, std::string_view name) const {
  const Elf64_Sym& symbol = symbols_[index];
  if (symbol.st_shndx == SHN_UNDEF || name != strings_ + symbol.st_name ||
      (versions_ != nullptr && (versions_[index] & kHiddenVersion) != 0)) {
    return nullptr;
  }
  const uintptr_t address = base_ + symbol.st_value;
  if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC) return at<void>(address);
  return at<void*(uint64_t)>(address)(getauxval(AT_HWCAP));
}

void Module::redirect(const Reference& reference, void* function) const {
  // The dynamic linker makes the whole pages of this segment read-only once it has filled them.
  const uintptr_t page_bytes = getauxval(AT_PAGESZ);
  const uintptr_t page = reinterpret_cast<uintptr_t>(reference.slot) / page_bytes;
  const bool is_read_only = std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
    const uintptr_t first = base_ + segment.p_vaddr;
    return segment.p_type == PT_GNU_RELRO && page >= first / page_bytes &&
           page < (first + segment.p_memsz) / page_bytes;
  });
  if (is_read_only && mprotect(at<void>(page * page_bytes), page_bytes, PROT_READ | PROT_WRITE) != 0) return;
  __atomic_store_n(reference.slot, function, __ATOMIC_RELEASE);
  if (is_read_only) mprotect(at<void>(page * page_bytes), page_bytes, PROT_READ);
}

}  // namespace anygemm::blas
