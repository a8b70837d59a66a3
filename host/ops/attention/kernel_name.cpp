// The names of attention's kernels, in both directions.
#include "host/core/error.h"
#include "host/core/text.h"
#include "host/ops/attention/kernel.h"

namespace anygemm::host {
namespace {

using std::to_string;

// Keeps every product of three numbers within 32 bits.
constexpr uint32_t kMaxNumber = 1024;

// The numbers of a name, in order. A letter or a dash ends one.
std::vector<uint32_t> numbers_in(std::string_view text) {
  std::vector<uint32_t> numbers;
  for (const std::string_view part : parts_of(text, "-abcdefghijklmnopqrstuvwxyz")) {
    if (!part.empty()) numbers.push_back(std::min(number_in<uint32_t>(part).value_or(0), kMaxNumber));
  }
  return numbers;
}

}  // namespace

std::string name_of(const AttentionKernel& kernel) {
  std::string name = kernel.is_fixed_point ? "attention-fixed-" : "attention-";
  name += kernel.family();
  const auto add = [&](const char* prefix, uint32_t number) {
    name.append(prefix).append(to_string(number));
  };
  if (kernel.uses_matrix_units) {
    if (!kernel.is_fixed_point) name += kernel.mma_type == MmaType::bf16 ? "-bf16" : "-f16";
    add("-u", kernel.mma_m);
    add("x", kernel.mma_n);
    add("x", kernel.mma_k);
  }
  if (kernel.is_fixed_point || !kernel.uses_matrix_units) {
    add("-t", kernel.threads);
    add("-r", kernel.tile_rows);
    add("-k", kernel.step);
    add("-v", kernel.uses_matrix_units ? kernel.value_groups : kernel.teams);
    return kernel.uses_dot2 ? name + "-dot2" : name;
  }
  add("-w", kernel.row_groups);
  add("x", kernel.value_groups);
  add("-r", kernel.row_fragments);
  add("-k", kernel.step);
  add("-q", kernel.resident_fragments);
  return kernel.shares_weights ? name + "-shared" : name;
}

std::string name_of(const AttentionChoice& choice) {
  return name_of(choice.kernel) + (choice.split != 0 ? "/split" + to_string(choice.split) : "");
}

AttentionChoice parse_attention_kernel(std::string_view name) {
  constexpr std::string_view kSplit = "/split";
  const std::string text = ascii_lower_case(std::string(trimmed(name)));
  const std::string_view kernel_text = std::string_view(text).substr(0, text.find(kSplit));
  AttentionChoice choice;
  if (kernel_text.size() != text.size())
    choice.split = number_in<uint32_t>(text.substr(kernel_text.size() + kSplit.size())).value_or(0);

  // Whatever is misread here shows when the name is written again.
  std::vector<uint32_t> n = numbers_in(kernel_text);
  n.resize(9);
  if (text.starts_with("attention-matrix")) {
    choice.kernel = {.uses_matrix_units = true,
                     .step = n[7],
                     .mma_type = text.starts_with("attention-matrix-bf16") ? MmaType::bf16 : MmaType::f16,
                     .mma_m = n[1],
                     .mma_n = n[2],
                     .mma_k = n[3],
                     .row_groups = n[4],
                     .value_groups = n[5],
                     .row_fragments = n[6],
                     .resident_fragments = n[8],
                     .shares_weights = kernel_text.ends_with("-shared")};
  } else if (text.starts_with("attention-fixed-matrix")) {
    choice.kernel = {.is_fixed_point = true,
                     .uses_matrix_units = true,
                     .step = n[5],
                     .mma_type = MmaType::int8,
                     .mma_m = n[0],
                     .mma_n = n[1],
                     .mma_k = n[2],
                     .value_groups = n[6],
                     .threads = n[3],
                     .tile_rows = n[4]};
  } else {
    choice.kernel = {.is_fixed_point = text.starts_with("attention-fixed"),
                     .step = n[2],
                     .threads = n[0],
                     .tile_rows = n[1],
                     .teams = n[3],
                     .uses_dot2 = text.starts_with("attention-scalar") && kernel_text.ends_with("-dot2")};
  }
  if (name_of(choice) != text)
    throw Error(Failure::invalid_argument,
                "'" + std::string(name) + "' is not the name of an attention kernel");
  return choice;
}

}  // namespace anygemm::host
