#pragma once

#include "host/tools/common/json_fields.h"
#include "host/tools/soak/records.h"

// The names under which the journal and the reports store the soak test's records. They are the file format.
#define FIELD(member) field(#member, record.member)

namespace anygemm::host {

inline std::vector<std::string_view> stored_names(Type /*any*/) {
  std::vector<std::string_view> names(kTypes.size());
  std::ranges::transform(kTypes, names.begin(), &TypeInfo::name);
  return names;
}

void each_field(Reading& record, const auto& field) {
  FIELD(watts), FIELD(celsius), FIELD(megahertz), FIELD(throttling), FIELD(corrected_errors);
  FIELD(uncorrected_errors), FIELD(hotspot_celsius), FIELD(memory_celsius), FIELD(busy_percent);
  FIELD(power_percent);
}

namespace soak {

constexpr auto stored_names(Pattern /*any*/) { return kPatternNames; }
constexpr auto stored_names(Outcome /*any*/) { return kOutcomeNames; }

void each_field(SoakLimits& record, const auto& field) {
  FIELD(load_percent), FIELD(budget_seconds), FIELD(max_batch);
}
void each_field(SoakSettings& record, const auto& field) {
  FIELD(seconds), FIELD(patterns), FIELD(limits), FIELD(memory_percent), FIELD(max_celsius);
}
void each_field(AttentionHeads& record, const auto& field) { FIELD(heads), FIELD(key_heads); }
void each_field(Shape& record, const auto& field) {
  FIELD(weights), FIELD(m), FIELD(n), FIELD(k), FIELD(attention);
}
void each_field(SoakStep& record, const auto& field) {
  FIELD(pattern), FIELD(shapes), FIELD(hertz), FIELD(fill_bytes), FIELD(lap), FIELD(planned_seconds);
}
void each_field(Mismatch& record, const auto& field) {
  FIELD(product), FIELD(row), FIELD(column), FIELD(found_bits), FIELD(expected_bits);
  FIELD(wrong_elements), FIELD(weights_copy);
}
void each_field(StepResult& record, const auto& field) {
  FIELD(outcome), FIELD(message), FIELD(mismatch), FIELD(kernel), FIELD(ended_at), FIELD(products);
  FIELD(verified_flops), FIELD(unverified_flops), FIELD(product_seconds), FIELD(weight_bytes);
}
void each_field(StepRecord& record, const auto& field) {
  FIELD(number), FIELD(position), each_field(record.step, field), FIELD(limits), FIELD(began_at);
}
void each_field(Sample& record, const auto& field) {
  FIELD(seconds), FIELD(flops), each_field(record.reading, field), FIELD(host_bytes), FIELD(device_bytes);
}
void each_field(SoakDevice& record, const auto& field) {
  FIELD(name), FIELD(driver), FIELD(uuid), FIELD(index), FIELD(memory_bytes), FIELD(sensors);
  FIELD(is_software), FIELD(power_of), FIELD(temperature_of);
}
void each_field(Run& record, const auto& field) {
  FIELD(device), FIELD(settings), FIELD(began_at), FIELD(unix_time), FIELD(continues), FIELD(release);
  FIELD(ladder_has_attention);
}
void each_field(Finish& record, const auto& field) {
  FIELD(outcome), FIELD(seconds), FIELD(longest_submission_seconds), FIELD(host_growth_bytes);
  FIELD(device_growth_bytes);
}

}  // namespace soak
}  // namespace anygemm::host

#undef FIELD
