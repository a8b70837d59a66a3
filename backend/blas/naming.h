// The schemes by which BLAS libraries name their symbols. Wheels rename theirs, so that the copies in one
// process cannot be mistaken for one another.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

// Calls EACH(scheme, prefix, suffix, ...) for each scheme. exports.map must let their names through.
#define FOR_EACH_NAMING(EACH, ...)         \
  EACH(kUsualNames, , , __VA_ARGS__)       \
  EACH(kWideNames, , 64_, __VA_ARGS__)     \
  EACH(kScipyNames, scipy_, , __VA_ARGS__) \
  EACH(kWideScipyNames, scipy_, 64_, __VA_ARGS__)

namespace anygemm::blas {

#define NAMING_INDEX(scheme, ...) scheme,
enum NamingIndex : size_t { FOR_EACH_NAMING(NAMING_INDEX) kNamingCount };
#undef NAMING_INDEX

struct Naming {
  // The suffix promises integers of 64 bits. Without it they may have either width.
  [[nodiscard]] bool is_wide() const { return !suffix.empty(); }
  [[nodiscard]] std::array<const char*, 4> gemms() const { return {sgemm, cblas_sgemm, dgemm, cblas_dgemm}; }
  [[nodiscard]] std::string_view usual_name(std::string_view name) const {
    return name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
  }

  NamingIndex index;
  std::string_view prefix;
  std::string_view suffix;
  const char* sgemm;
  const char* cblas_sgemm;
  const char* dgemm;
  const char* cblas_dgemm;
  const char* xerbla;
  const char* cblas_xerbla;
};

#define NAMING(scheme, prefix, suffix, ...) \
  {scheme,                                  \
   #prefix,                                 \
   #suffix,                                 \
   #prefix "sgemm_" #suffix,                \
   #prefix "cblas_sgemm" #suffix,           \
   #prefix "dgemm_" #suffix,                \
   #prefix "cblas_dgemm" #suffix,           \
   #prefix "xerbla_" #suffix,               \
   #prefix "cblas_xerbla" #suffix},
inline constexpr std::array<Naming, kNamingCount> kNamings{{FOR_EACH_NAMING(NAMING)}};
#undef NAMING

}  // namespace anygemm::blas
