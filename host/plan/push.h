#pragma once

#include <cstdint>
#include <utility>

#include "host/plan/plan.h"

// Builds a dispatch's push constants.
namespace anygemm::host {

// Fills the push constants of one dispatch. A place is a word of shader_interface.h, or its number.
class Push {
 public:
  template <typename Place>
  explicit Push(Place marks) {
    address(marks, Operand::marks);
  }

  template <typename Place>
  void word(Place at, uint64_t value) {
    dispatch_.push.at(static_cast<size_t>(at)) = static_cast<uint32_t>(value);
  }

  template <typename Place>
  void wide(Place at, uint64_t value) {
    word(at, value);
    word(static_cast<size_t>(at) + 1, value >> 32U);
  }

  template <typename Place>
  void address(Place at, Operand operand, uint64_t offset = 0, uint32_t group = 0) {
    dispatch_.patches.push_back({static_cast<uint32_t>(at), operand, offset, group});
  }

  Dispatch take() { return std::move(dispatch_); }

 private:
  Dispatch dispatch_;
};

}  // namespace anygemm::host
