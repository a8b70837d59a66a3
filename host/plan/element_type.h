#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace anygemm::host {

// The numbers are those of the C API and of shaders/common/types.glsl.
enum class Type : uint32_t { f32 = 0, f16 = 1, bf16 = 2, f64 = 3 };

struct TypeInfo {
  Type type;
  std::string_view name;
  uint32_t bytes;
};

inline constexpr std::array<TypeInfo, 4> kTypes{{
    {Type::f32, "f32", 4},
    {Type::f16, "f16", 2},
    {Type::bf16, "bf16", 2},
    {Type::f64, "f64", 8},
}};

constexpr const TypeInfo& info(Type type) { return kTypes.at(static_cast<size_t>(type)); }
constexpr uint32_t element_bytes(Type type) { return info(type).bytes; }

constexpr std::optional<Type> type_named(std::string_view name) {
  for (const TypeInfo& row : kTypes) {
    if (row.name == name) return row.type;
  }
  return std::nullopt;
}

}  // namespace anygemm::host
