// Reads the symbols and relocations of the program or a shared library from its loaded ELF image. dlopen
// could answer some of these questions, but would run the constructors of a module that is being loaded out
// of order.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace anygemm::blas {

// A word of a module, most often in its global offset table, that the dynamic linker fills with a symbol's
// address.
struct Reference {
  std::string_view name;
  void** slot = nullptr;

  [[nodiscard]] void* target() const { return __atomic_load_n(slot, __ATOMIC_RELAXED); }
};

class Module {
 public:
  // Only the references whose names pass `is_wanted` are listed.
  Module(const dl_phdr_info& image, bool (*is_wanted)(const char* name));

  [[nodiscard]] bool contains(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - begin < bytes;
  }

  // Null unless this module itself exports the function.
  [[nodiscard]] void* definition(std::string_view name) const;

  // The module must be fully relocated. The reference stays as it is if the system forbids the write.
  void redirect(const Reference& reference, void* function) const;

  std::string path;  // Empty for the program.
  std::string_view soname;
  std::vector<std::string_view> needed;
  std::vector<Reference> references;
  uintptr_t begin = 0;
  uintptr_t bytes = 0;

 private:
  void read_dynamic_section(const Elf64_Dyn* entries, bool (*is_wanted)(const char*));
  [[nodiscard]] bool is_writable_data(uintptr_t address) const;
  [[nodiscard]] void* definition_at(uint32_t index, std::string_view name) const;

  uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
  const Elf64_Sym* symbols_ = nullptr;
  const char* strings_ = nullptr;
  const Elf64_Versym* versions_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
};

}  // namespace anygemm::blas
