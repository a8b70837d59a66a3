#include "host/device/facts_json.h"

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "host/core/error.h"
#include "host/core/files.h"

namespace anygemm::host {
namespace {

using nlohmann::json;

constexpr uint32_t kFormatVersion = 1;

// In the order of the enumerators.
constexpr std::array<std::string_view, 5> names(DeviceKind /*tag*/) {
  return {"discrete", "integrated", "virtual", "software", "other"};
}
constexpr std::array<std::string_view, 3> names(MmaType /*tag*/) { return {"f16", "bf16", "int8"}; }

template <typename T>
concept Named = std::is_enum_v<T>;

// The stored names, listed once for both directions.
template <typename Facts, typename Visitor>
void for_each_field(Facts& facts, const Visitor& visit) {
  visit("name", facts.name);
  visit("driver_info", facts.driver_info);
  visit("kind", facts.kind);
  visit("vendor_id", facts.vendor_id);
  visit("device_id", facts.device_id);
  visit("driver_id", facts.driver_id);
  visit("driver_version", facts.driver_version);
  visit("shared_memory_bytes", facts.shared_memory_bytes);
  visit("max_invocations", facts.max_invocations);
  visit("max_workgroups", facts.max_workgroups);
  visit("max_allocation_bytes", facts.max_allocation_bytes);
  visit("compute_units", facts.compute_units);
  visit("subgroup_size", facts.subgroup_size);
  visit("min_subgroup_size", facts.min_subgroup_size);
  visit("max_subgroup_size", facts.max_subgroup_size);
  visit("full_subgroups", facts.full_subgroups);
  visit("choose_subgroup_size", facts.choose_subgroup_size);
  visit("max_subgroups", facts.max_subgroups);
  visit("float64", facts.float64);
  visit("rounds_to_nearest", facts.rounds_to_nearest);
  visit("preserves_f16_subnormals", facts.preserves_f16_subnormals);
  visit("int8_dot_product", facts.int8_dot_product);
  visit("f16_dot_product", facts.f16_dot_product);
  visit("matrix_shapes", facts.matrix_shapes);
  visit("flexible_matrix_shapes", facts.flexible_matrix_shapes);
}

template <typename T>
json to_value(const T& field) {
  if constexpr (Named<T>) {
    return names(field).at(static_cast<size_t>(field));
  } else {
    return field;
  }
}

json to_value(const std::vector<MatrixShape>& shapes) {
  json list = json::array();
  for (const MatrixShape& shape : shapes) {
    list.push_back({{"type", to_value(shape.type)}, {"m", shape.m}, {"n", shape.n}, {"k", shape.k}});
  }
  return list;
}

void require(bool holds, const std::string& member, const std::string& rule) {
  if (!holds) throw Error(Failure::invalid_argument, "\"" + member + "\" must be " + rule);
}

void read(const json& value, const std::string& member, std::string& field) {
  require(value.is_string(), member, "a string");
  field = value.get<std::string>();
}

void read(const json& value, const std::string& member, bool& field) {
  require(value.is_boolean(), member, "true or false");
  field = value.get<bool>();
}

template <std::unsigned_integral T>
void read(const json& value, const std::string& member, T& field) {
  constexpr uint64_t kMost = std::numeric_limits<T>::max();
  const bool whole = value.is_number_unsigned() || (value.is_number_integer() && value.get<int64_t>() >= 0);
  require(whole && value.get<uint64_t>() <= kMost, member,
          "a whole number from 0 to " + std::to_string(kMost));
  field = value.get<T>();
}

template <Named T>
void read(const json& value, const std::string& member, T& field) {
  const auto known = names(field);
  std::string choices;
  for (size_t i = 0; i < known.size(); ++i) {
    if (value.is_string() && value.get_ref<const std::string&>() == known[i]) {
      field = static_cast<T>(i);
      return;
    }
    choices += (i == 0 ? "" : ", ") + std::string(known[i]);
  }
  require(false, member, "one of " + choices);
}

void read(const json& value, const std::string& member, std::vector<MatrixShape>& shapes) {
  require(value.is_array(), member, "a list");
  for (const json& entry : value) {
    const std::string place = member + "[" + std::to_string(shapes.size()) + "]";
    const auto read_part = [&](const char* key, auto& part) {
      require(entry.contains(key), place, "an object with type, m, n and k");
      read(entry.at(key), place + "." + key, part);
    };
    MatrixShape& shape = shapes.emplace_back();
    read_part("type", shape.type);
    read_part("m", shape.m);
    read_part("n", shape.n);
    read_part("k", shape.k);
    require(shape.m > 0 && shape.n > 0 && shape.k > 0, place, "at least 1 x 1 x 1");
  }
}

// The planner divides by these, and counts on the baseline device's limits as the least.
void check_limits(const DeviceFacts& facts) {
  const DeviceFacts baseline;
  const auto at_least = [](const char* member, uint64_t value, uint64_t least) {
    require(value >= least, member, "at least " + std::to_string(least));
  };
  at_least("shared_memory_bytes", facts.shared_memory_bytes, baseline.shared_memory_bytes);
  at_least("max_invocations", facts.max_invocations, baseline.max_invocations);
  at_least("max_workgroups", facts.max_workgroups, baseline.max_workgroups);
  at_least("max_allocation_bytes", facts.max_allocation_bytes, 1);
  require(std::has_single_bit(facts.subgroup_size), "subgroup_size", "a power of two");
  require(std::has_single_bit(facts.min_subgroup_size) && facts.min_subgroup_size <= facts.subgroup_size,
          "min_subgroup_size", "a power of two, at most subgroup_size");
  require(std::has_single_bit(facts.max_subgroup_size) && facts.max_subgroup_size >= facts.subgroup_size,
          "max_subgroup_size", "a power of two, at least subgroup_size");
}

std::vector<DeviceFacts> all_facts_in(const json& saved) {
  if (!saved.contains("devices")) {
    // The command's other reports have a version too, and would pass for the baseline device.
    if (saved.contains("device"))
      throw Error(Failure::invalid_argument, "this report holds no device's description");
    return {facts_from_json(saved)};
  }
  const json& devices = saved.at("devices");
  require(devices.is_array() && !devices.empty(), "devices", "a list of one device or more");
  std::vector<DeviceFacts> all;
  for (const json& device : devices) {
    require(device.contains("facts"), "devices[" + std::to_string(all.size()) + "]",
            "an object with \"facts\"");
    all.push_back(facts_from_json(device.at("facts")));
  }
  return all;
}

}  // namespace

json facts_to_json(const DeviceFacts& facts) {
  json description = {{"format_version", kFormatVersion}};
  for_each_field(facts,
                 [&](const char* member, const auto& field) { description[member] = to_value(field); });
  return description;
}

DeviceFacts facts_from_json(const json& description) {
  if (!description.contains("format_version")) {
    throw Error(Failure::invalid_argument, "not a device description: it has no \"format_version\"");
  }
  uint32_t version = 0;
  read(description.at("format_version"), "format_version", version);
  require(version == kFormatVersion, "format_version",
          std::to_string(kFormatVersion) + " for this release, not " + std::to_string(version));

  DeviceFacts facts;
  for_each_field(facts, [&](const char* member, auto& field) {
    if (description.contains(member)) read(description.at(member), member, field);
  });
  // Older descriptions lack this member, but only a device that keeps f16 subnormals lists f16 shapes.
  if (!description.contains("preserves_f16_subnormals")) {
    facts.preserves_f16_subnormals = std::ranges::any_of(
        facts.matrix_shapes, [](const MatrixShape& shape) { return shape.type == MmaType::f16; });
  }
  check_limits(facts);
  return facts;
}

std::string facts_text(const DeviceFacts& facts) {
  // A driver's names need not be UTF-8.
  return facts_to_json(facts).dump(-1, ' ', false, json::error_handler_t::replace);
}

DeviceFacts facts_from_text(std::string_view text) {
  return facts_from_json(json::parse(text.begin(), text.end(), nullptr, false));
}

std::vector<DeviceFacts> load_all_facts(const std::filesystem::path& file) {
  const std::string name = path_text(file);
  std::error_code ignored;
  std::ifstream stream(file, std::ios::binary);
  if (!stream || std::filesystem::is_directory(file, ignored)) {
    throw Error(Failure::invalid_argument, name + ": cannot be opened as a file");
  }
  try {
    return all_facts_in(json::parse(stream));
  } catch (const json::exception& error) {
    throw Error(Failure::invalid_argument, name + ": not valid JSON: " + error.what());
  } catch (const Error& error) {
    throw Error(error.failure(), name + ": " + error.what());
  }
}

DeviceFacts load_facts(const std::filesystem::path& file) {
  const std::vector<DeviceFacts> devices = load_all_facts(file);
  if (devices.size() == 1) return devices.front();
  throw Error(Failure::invalid_argument, path_text(file) + ": it describes " +
                                             std::to_string(devices.size()) + " devices, and one is needed");
}

}  // namespace anygemm::host
