#include "host/tools/soak/records_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <type_traits>

namespace anygemm::host::soak {
namespace {

using Json = nlohmann::ordered_json;

// Each calls `field` with the name and the value of every member. These names are the file format.
#define FIELD(member) field(#member, record.member)

void each_field(SoakLimits& record, const auto& field) {
  FIELD(load_percent), FIELD(budget_seconds), FIELD(max_batch);
}
void each_field(SoakSettings& record, const auto& field) {
  FIELD(seconds), FIELD(patterns), FIELD(limits), FIELD(memory_percent), FIELD(max_celsius);
}
void each_field(Shape& record, const auto& field) { FIELD(weights), FIELD(m), FIELD(n), FIELD(k); }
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
void each_field(Reading& record, const auto& field) {
  FIELD(watts), FIELD(celsius), FIELD(megahertz), FIELD(throttling), FIELD(corrected_errors);
  FIELD(uncorrected_errors);
}
void each_field(Sample& record, const auto& field) {
  FIELD(seconds), FIELD(flops), each_field(record.reading, field), FIELD(host_bytes), FIELD(device_bytes);
}
void each_field(SoakDevice& record, const auto& field) {
  FIELD(name), FIELD(driver), FIELD(uuid), FIELD(index), FIELD(memory_bytes), FIELD(sensors);
  FIELD(is_software);
}
void each_field(Run& record, const auto& field) {
  FIELD(device), FIELD(settings), FIELD(began_at), FIELD(unix_time), FIELD(continues), FIELD(release);
}
void each_field(Finish& record, const auto& field) {
  FIELD(outcome), FIELD(seconds), FIELD(longest_submission_seconds), FIELD(host_growth_bytes);
  FIELD(device_growth_bytes);
}

#undef FIELD

template <typename Value>
constexpr bool kIsPlain = std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>;
template <typename Value>
constexpr bool kIsOptional = requires(Value value) {
  value.has_value();
};
template <typename Value>
constexpr bool kIsList = requires(Value value) {
  value.emplace_back();
};

std::string_view name_of(Type type) { return info(type).name; }
constexpr size_t count_of(Type /*any*/) { return kTypes.size(); }
constexpr size_t count_of(Pattern /*any*/) { return kPatternNames.size(); }
constexpr size_t count_of(Outcome /*any*/) { return kOutcomeNames.size(); }

template <typename Value>
Json write(Value value) {  // NOLINT(performance-unnecessary-value-param): each_field takes no const record.
  if constexpr (kIsPlain<Value>) {
    return value;
  } else if constexpr (std::is_enum_v<Value>) {
    return name_of(value);
  } else if constexpr (kIsOptional<Value>) {
    return value ? write(*value) : Json();
  } else if constexpr (kIsList<Value>) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(write(item));
    return list;
  } else {
    Json object;
    each_field(value, [&](const char* name, const auto& member) { object[name] = write(member); });
    return object;
  }
}

template <typename Value>
void read(const Json& json, Value& value) {
  if constexpr (kIsPlain<Value>) {
    json.get_to(value);
  } else if constexpr (std::is_enum_v<Value>) {
    size_t number = 0;
    while (number < count_of(value) && json.get<std::string>() != name_of(static_cast<Value>(number)))
      ++number;
    if (number == count_of(value)) throw std::runtime_error("unknown name " + json.dump());
    value = static_cast<Value>(number);
  } else if constexpr (kIsOptional<Value>) {
    if (!json.is_null()) read(json, value.emplace());
  } else if constexpr (kIsList<Value>) {
    value.clear();
    for (const Json& item : json) read(item, value.emplace_back());
  } else {
    each_field(value, [&](const char* name, auto& member) {
      if (json.contains(name)) read(json[name], member);
    });
  }
}

}  // namespace

template <typename Record>
Json json_of(const Record& record) {
  return write(record);
}

template <typename Record>
Record record_from(const Json& json) {
  Record record;
  read(json, record);
  return record;
}

#define INSTANTIATE(Record)             \
  template Json json_of(const Record&); \
  template Record record_from(const Json&)

INSTANTIATE(Run);

INSTANTIATE(StepRecord);
INSTANTIATE(StepResult);
INSTANTIATE(Reading);
INSTANTIATE(Sample);
INSTANTIATE(Finish);

}  // namespace anygemm::host::soak
