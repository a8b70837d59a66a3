#include "host/ops/gemm/kernel.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "host/core/error.h"

namespace anygemm::host {
namespace {

constexpr std::array<std::string_view, 4> kFamilyNames{"scalar", "vector", "matrix", "dot"};
constexpr std::array<std::string_view, 3> kUnitTypeNames{"f16", "bf16", "int8"};

// Keeps every product of three fields within 32 bits.
constexpr uint32_t kMaxField = 1024;

std::string text_of(Extent extent) {
  return std::to_string(extent.m) + "x" + std::to_string(extent.n) + "x" + std::to_string(extent.k);
}

class NameReader {
 public:
  explicit NameReader(std::string_view name) : name_(name), rest_(name) {}

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  template <size_t Count>
  size_t one_of(std::string_view prefix, const std::array<std::string_view, Count>& words) {
    if (!skip(prefix)) refuse();
    const auto found = std::find_if(words.begin(), words.end(), [&](auto word) { return skip(word); });
    if (found == words.end()) refuse();
    return static_cast<size_t>(found - words.begin());
  }

  uint32_t number(std::string_view prefix, uint32_t most = kMaxField) {
    if (!skip(prefix)) refuse();
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{} || value == 0 || value > most) refuse();
    rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
    return value;
  }

  Extent extent(std::string_view prefix) { return {number(prefix), number("x"), number("x")}; }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  [[noreturn]] void refuse() const {
    throw Error(Failure::invalid_argument,
                "kernel \"" + std::string(name_) +
                    "\" is neither a family (scalar, vector, matrix, dot) nor a name as a plan prints it");
  }

 private:
  std::string_view name_;
  std::string_view rest_;
};

}  // namespace

std::string_view family_name(Family family) { return kFamilyNames.at(static_cast<size_t>(family)); }

std::optional<Family> family_named(std::string_view name) {
  for (size_t index = 0; index < kFamilyNames.size(); ++index) {
    if (kFamilyNames.at(index) == name) return static_cast<Family>(index);
  }
  return std::nullopt;
}

std::string_view mma_type_name(MmaType type) { return kUnitTypeNames.at(static_cast<size_t>(type)); }

std::string name_of(const Kernel& kernel) {
  const bool is_matrix = kernel.family == Family::matrix;
  std::string name(family_name(kernel.family));
  if (is_matrix) name.append("-").append(mma_type_name(kernel.mma_type));
  name += "-u" + text_of(kernel.mma_shape) + "-w" + text_of(kernel.grid) + "-r" + text_of(kernel.fragments);
  name += "-b" + std::to_string(kernel.stages);
  if (is_matrix)
    name += {'-', kernel.a_packed ? 'p' : 's', kernel.b_copied ? 'c' : (kernel.b_packed ? 'p' : 's')};
  if (kernel.narrow_n != 0) name += "-n" + std::to_string(kernel.narrow_n);
  if (kernel.pipelined_at != 0) name += "-o" + std::to_string(kernel.pipelined_at);
  if (kernel.scheduling_barrier != 0) name += "-f" + std::to_string(kernel.scheduling_barrier);
  if (kernel.split_f16) name += "-pairs";
  return name;
}

std::string name_of(const KernelChoice& choice) {
  if (choice.split == 0) return name_of(choice.kernel);
  return name_of(choice.kernel) + "/split" + std::to_string(choice.split) +
         (choice.splits_tail ? "-tail" : "");
}

KernelChoice parse_kernel(std::string_view name) {
  NameReader reader(name);
  KernelChoice choice;
  Kernel& kernel = choice.kernel;
  kernel.family = static_cast<Family>(reader.one_of("", kFamilyNames));
  const bool is_matrix = kernel.family == Family::matrix;
  if (is_matrix) kernel.mma_type = static_cast<MmaType>(reader.one_of("-", kUnitTypeNames));
  kernel.mma_shape = reader.extent("-u");
  kernel.grid = reader.extent("-w");
  kernel.fragments = reader.extent("-r");
  kernel.stages = reader.number("-b");
  if (is_matrix) {
    constexpr std::array<std::string_view, 2> kRoutes{"s", "p"};
    kernel.a_packed = reader.one_of("-", kRoutes) == 1;
    kernel.b_copied = reader.skip("c");
    kernel.b_packed = kernel.b_copied || reader.one_of("", kRoutes) == 1;
    if (reader.skip("-n")) kernel.narrow_n = reader.number("");
  }
  if (reader.skip("-o")) kernel.pipelined_at = reader.number("");
  if (reader.skip("-f")) kernel.scheduling_barrier = reader.number("", kMaxSchedulingBarrier);
  kernel.split_f16 = is_matrix && reader.skip("-pairs");
  if (!reader.at_end()) choice.split = reader.number("/split", kMaxSplitK);
  choice.splits_tail = reader.skip("-tail");
  if (!reader.at_end()) reader.refuse();
  return choice;
}

}  // namespace anygemm::host
