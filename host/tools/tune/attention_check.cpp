#include "host/tools/tune/attention_check.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "host/core/parallel.h"
#include "host/core/text.h"
#include "host/cpu/reference/attention.h"

namespace anygemm::host::tune {
namespace {

constexpr size_t kJudgedRows = 8;
constexpr int kShownDigits = 6;

// Relative to the row's own size, since rows that see few keys are larger than the rest.
double difference_of(std::span<const float> found, std::span<const float> earlier) {
  double squares = std::numeric_limits<double>::min();
  double error_squares = 0;
  for (size_t c = 0; c < found.size(); ++c) {
    const auto before = static_cast<double>(earlier[c]);
    const double error = static_cast<double>(found[c]) - before;
    squares += before * before;
    error_squares += error * error;
  }
  const double difference = error_squares / squares;
  return std::isnan(difference) ? std::numeric_limits<double>::infinity() : difference;
}

}  // namespace

std::string fault_in_unlike_rows(const Attention& attention, const Operands& operands,
                                 std::span<const float> found, std::span<const float> earlier) {
  const uint64_t dim = attention.value_dim;
  std::vector<std::pair<double, uint64_t>> rows(attention.batches * attention.queries * attention.heads);
  for (uint64_t row = 0; row < rows.size(); ++row)
    rows[row] = {difference_of(found.subspan(row * dim, dim), earlier.subspan(row * dim, dim)), row};
  std::vector<std::pair<double, uint64_t>> judged(std::min(kJudgedRows, rows.size()));
  std::ranges::partial_sort_copy(rows, judged, std::greater());

  std::vector<std::string> faults(judged.size());
  parallel_for(judged.size(), attention.keys * (attention.key_dim + dim), [&](uint64_t rank) {
    const uint64_t index = judged[rank].second;
    const AttentionRow row{.batch = index / attention.heads / attention.queries,
                           .head = index % attention.heads,
                           .query = index / attention.heads % attention.queries};
    const ExactRow exact = exact_attention_row(attention, operands, row);
    for (uint64_t c = 0; c < dim && faults[rank].empty(); ++c) {
      const auto value = static_cast<double>(found[(index * dim) + c]);
      if (std::abs(value - exact.values[c]) <= exact.bounds[c]) continue;
      faults[rank] = "element " + std::to_string(c) + " of query " + std::to_string(row.query) + ", head " +
                     std::to_string(row.head) + ", batch " + std::to_string(row.batch) + " is " +
                     number_text(value, kShownDigits) + ", not " + number_text(exact.values[c], kShownDigits);
    }
  });
  const auto first = std::ranges::find_if_not(faults, &std::string::empty);
  return first != faults.end() ? *first : "";
}

}  // namespace anygemm::host::tune
