#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "host/device/facts.h"
#include "host/ops/attention/kernel.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/tuning/any_shape.h"

// Tuning tables: the kernels that measurements found fastest, and the text files that hold them.
namespace anygemm::host {

// The fastest kernel that `anygemm tune` found for one shape.
template <typename Choice>
struct Tuned {
  Choice choice;
  // Multiplies its estimate, so that the ratio to the estimate of the cost model's own choice equals the
  // measured ratio.
  double weight = 1;
  double distance = 0;  // Of a proposal: from its own shape to the one that it is for.
};

using TunedKernel = Tuned<KernelChoice>;
using TunedAttention = Tuned<AttentionChoice>;

// A table only proposes kernels. The planner judges each as it does its own, so no table can make a result
// wrong, or change a bit at the batch and portable levels.
struct TuningTable {
  std::map<GemmShape, TunedKernel> entries;
  std::map<AttentionShape, TunedAttention> attention_entries{};

  // Those of the nearest shapes, nearest first. The further one is, the closer its weight is to 1.
  [[nodiscard]] std::vector<TunedKernel> proposals_for(const GemmShape& shape) const;
  [[nodiscard]] std::vector<TunedAttention> proposals_for(const AttentionShape& shape) const;

  // For those who treat all operations alike, and know a kernel only by its name.
  void set(const AnyShape& shape, std::string_view kernel, double weight);  // Throws Error for a bad name.
  void erase(const AnyShape& shape);
  [[nodiscard]] std::map<AnyShape, Tuned<std::string>> named_entries() const;
  // Takes the other's entries for the shapes that this lacks.
  void fill_from(const TuningTable& other);
};

// A model of device under one driver, whatever its version.
std::string identity_of(const DeviceFacts& device);

// The file's text. Its first line holds the oldest version of the format that has its entries: 1 for GEMMs
// alone, which every release reads, and 2 with attention.
std::string format_tuning(const TuningTable& table, const DeviceFacts& device);
// `earlier`, which parse_tuning accepts, with the entries of `table` in place of its own. Comments, line
// endings and the lines of unchanged entries stay as they are.
std::string rewrite_tuning(std::string_view earlier, const TuningTable& table);
// Throws an Error such as "is damaged: ..." or "belongs to another device or driver".
TuningTable parse_tuning(std::string_view text, const DeviceFacts& device);

// The table that the library carries for this device. Most have an empty one.
const TuningTable& shipped_tuning(const DeviceFacts& device);
// The one that the planner follows.
inline const TuningTable& tuning_of(const DeviceFacts& device) {
  return device.tuning ? *device.tuning : shipped_tuning(device);
}
// `table`, and the shipped entries for the shapes that it lacks.
TuningTable with_shipped_entries(TuningTable table, const DeviceFacts& device);

}  // namespace anygemm::host
