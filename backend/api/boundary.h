#pragma once

#include <anygemm.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

// What every function of the C API does at its edge: statuses for exceptions, and structs that can grow.
namespace anygemm::backend {

[[noreturn]] void refuse(std::string_view argument, const std::string& fault);

// A status that a caller's callback returned, on its way back to that caller.
struct CallbackFailure : std::exception {
  explicit CallbackFailure(anygemm_status returned) : status(returned) {}
  anygemm_status status;
};

// Cuts between UTF-8 characters, and ends the text with a zero.
void copy_text(std::string_view text, std::span<char> destination) noexcept;

anygemm_status report(anygemm_status status, std::string_view message, anygemm_error* error) noexcept;
anygemm_status report_current_exception(anygemm_error* error) noexcept;

template <typename Body>
anygemm_status guarded(anygemm_error* error, const Body& body) noexcept {
  try {
    body();
    return report(ANYGEMM_OK, {}, error);
  } catch (...) {
    return report_current_exception(error);
  }
}

template <typename Object>
Object& required(Object* pointer, std::string_view name) {
  if (pointer == nullptr) refuse(name, " is null");
  if constexpr (requires { pointer->stamp; }) {
    if (pointer->stamp.is_inherited())
      refuse(name, " belongs to the process that this one was forked from; a driver does not survive a fork");
  }
  return *pointer;
}

// The struct_size at the start of a caller's struct, once it is seen to be one that a version could have.
size_t declared_size(const void* structure, size_t alignment, std::string_view name);
void check_unknown_bytes_are_zero(const void* structure, size_t known, size_t size, std::string_view name);

// A caller's struct, of any version, as this version's. Fields that it lacks keep those of `defaults`.
template <typename Struct>
Struct read_struct(const Struct* given, Struct defaults, std::string_view name) {
  const size_t size = declared_size(given, alignof(Struct), name);
  if (size > sizeof(Struct)) check_unknown_bytes_are_zero(given, sizeof(Struct), size, name);
  std::memcpy(&defaults, given, std::min(size, sizeof(Struct)));
  return defaults;
}

// One of an array of a caller's structs, whose stride is the struct_size of the first.
template <typename Struct>
const Struct* element_of(const Struct* array, size_t index, std::string_view name) {
  const size_t stride = declared_size(array, alignof(Struct), name);
  const std::span bytes(reinterpret_cast<const std::byte*>(array), (index + 1) * stride);
  const auto* element = reinterpret_cast<const Struct*>(&bytes[index * stride]);
  if (declared_size(element, alignof(Struct), name) != stride)
    refuse(name, ".struct_size differs from that of the first");
  return element;
}

// Fills `size` bytes of a caller's struct, with zeros for the fields that this version lacks.
template <typename Struct>
void write_struct(Struct value, void* destination, size_t size) {
  value.struct_size = static_cast<uint32_t>(size);
  std::memset(destination, 0, size);
  std::memcpy(destination, &value, std::min(size, sizeof(Struct)));
}

template <typename Struct>
void write_struct(const Struct& value, Struct* destination, std::string_view name) {
  write_struct(value, destination, declared_size(destination, alignof(Struct), name));
}

}  // namespace anygemm::backend
