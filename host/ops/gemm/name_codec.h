#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "host/ops/gemm/kernel.h"

namespace anygemm::host {

// Reads or writes the parts of a kernel's name, so that one function states a family's grammar for both
// directions. kernel.cpp implements it. When it reads, a part that is missing or out of range throws an
// Error.
class NameCodec {
 public:
  NameCodec() = default;  // Writes.
  explicit NameCodec(std::string_view name) : text_(name), reads_(true) {}

  // The prefix and one of the words. Returns the word's index, which is `index` when it writes.
  size_t one_of(std::string_view prefix, std::span<const std::string_view> words, size_t index);
  void flag(std::string_view word, bool& is_present) { is_present = take(word, is_present); }
  // The prefix and a positive number, or nothing for zero.
  void optional_number(std::string_view prefix, uint32_t& value, uint32_t most = kMaxNumber);

  void tile(Kernel& kernel);          // -uMxNxK-wMxNxK-rMxNxK-bSTAGES
  void pipelining(Kernel& kernel);    // [-oPOSITION][-fQUARTERS]
  void choice(KernelChoice& choice);  // The whole name.

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  // Keeps every product of three numbers within 32 bits.
  static constexpr uint32_t kMaxNumber = 1024;

  // Writes a word if it is wanted, or reads it if it is next. Returns whether it did.
  bool take(std::string_view word, bool is_wanted);
  void number(std::string_view prefix, uint32_t& value, uint32_t most = kMaxNumber);
  [[noreturn]] void refuse() const;

  std::string text_;
  size_t position_ = 0;
  bool reads_ = false;
};

}  // namespace anygemm::host
