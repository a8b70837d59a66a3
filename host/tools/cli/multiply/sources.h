#pragma once

#include <optional>

#include "host/ops/gemm/problem.h"
#include "host/tools/cli/arrays/array.h"
#include "host/tools/cli/arrays/npy.h"
#include "host/tools/cli/commands.h"

// Where the arrays of `anygemm multiply` come from: .npy files, or the seeded generator of --random.

namespace anygemm::host {

// An array whose shape is known and whose elements are yet to be read or generated.
class Source {
 public:
  explicit Source(const std::filesystem::path& file) : reader_(file), info_(reader_->info()) {}
  explicit Source(ArrayInfo generated);

  [[nodiscard]] const ArrayInfo& info() const { return info_; }
  // Takes rows of bytes as rows of this format's blocks, or throws an Error that says why they are not.
  void read_as_blocks(Type format);
  // Call once. `problem` says which values to generate.
  [[nodiscard]] Array load(const Problem& problem, Operand operand);

 private:
  std::optional<NpyReader> reader_;
  ArrayInfo info_;
};

struct Sources {
  Source a;
  Source b;
  std::optional<Source> c{};
  std::optional<Source> bias{};
  std::optional<Source> a_scales{};
  std::optional<Source> a_zeros{};
  std::optional<Source> b_scales{};
  std::optional<Source> ids{};
};

// Opens the request's files, or makes up the shapes of --random.
Sources open_sources(const MultiplyRequest& request);

}  // namespace anygemm::host
