// Each file of this folder declares one kernel's specialization constants and push constants, and is compiled
// both as GLSL and as C++. This one defines the macros for that, and gives C++ the GLSL types with their
// std430 layout.
//
// - BEGIN_KERNEL(Name) starts a C++ struct of the constants. Constant 0 is THREADS, the workgroup size.
// - SHARED declares unsigned numbers that both languages need.
// - CONSTANT(id, NAME, value) declares a constant. The value only lets the shader compile: in C++ it is zero.
// - BEGIN_ARGUMENTS starts the push constants that follow Work. In C++ they are the struct Name::Arguments.
#ifndef BEGIN_KERNEL
#ifndef __cplusplus

#define BEGIN_KERNEL(name)
#define END_KERNEL
#define SHARED const uint
#define CONSTANT(id, name, value) layout(constant_id = id) const uint name = value
#define BEGIN_ARGUMENTS                     \
  layout(push_constant) uniform Arguments { \
    Work work;
// clang-format off
#define END_ARGUMENTS };
// clang-format on

#else

#include <cstdint>

#include "constants.h"

namespace anygemm::plugin::glsl {

// Sizes have 64 bits on the host. is_addressable() has checked that they fit in 32.
struct Uint {
  Uint(uint64_t wide = 0) : value(static_cast<uint32_t>(wide)) {}
  uint32_t value;
};

struct alignas(8) Uint2 {
  Uint x, y;
};

struct Uint3 {
  Uint x, y, z;
};

struct alignas(16) Uint4 {
  Uint x, y, z, w;
};

struct alignas(8) Address {
  Address(uint64_t address = 0) : low(address), high(address >> 32U) {}
  Uint low, high;
};

struct Rows {
  Rows(uint64_t address, Uint3 apart) : low(address), high(address >> 32U), strides(apart) {}
  Rows() = default;
  // From one of the plugin's views. `anygemm conform` uses these headers too, and has no ggml.
  template <typename View>
  Rows(const View& view)
      : low(view.address),
        high(view.address >> 32U),
        strides{view.stride[1], view.stride[2], view.stride[3]} {}
  Uint low, high;
  Uint3 strides;
};

}  // namespace anygemm::plugin::glsl

// clang-format off
#define BEGIN_KERNEL(name) namespace anygemm::plugin { struct name { Constant<0> THREADS = kThreads;
#define END_KERNEL }; }
#define SHARED static constexpr uint32_t
#define CONSTANT(id, name, value) Constant<id> name  // NOLINT(bugprone-macro-parentheses)
#define BEGIN_ARGUMENTS \
  struct Arguments { using uint = glsl::Uint; using uvec2 = glsl::Uint2; using uvec4 = glsl::Uint4; using Address = glsl::Address; using Rows = glsl::Rows;
#define END_ARGUMENTS };
// clang-format on
// No C++ type can have 12 bytes and an alignment of 16, but a member can.
#define uvec3 alignas(16) glsl::Uint3

#endif
#endif
