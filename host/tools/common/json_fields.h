#pragma once

#include <algorithm>
#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "host/core/error.h"
#include "host/tools/common/report.h"

// Writes and reads records as JSON from one list of their fields. Beside its types, a format defines:
// - each_field(record, field), which calls field(name, member) for every stored member, in order. A member
//   that is given as a Json is written and not read back. One with json() and read(place) converts itself.
// - stored_names(enumerator), which lists the names of an enum in the order of its values.

namespace anygemm::host {

struct JsonError : Error {
  explicit JsonError(const std::string& message) : Error(Failure::invalid_argument, message) {}
};

// A value that is being read, and the path to it for messages.
struct JsonPlace {
  const Json& value;
  std::string path{};

  void require(bool holds, const std::string& rule) const {
    if (!holds) throw JsonError((path.empty() ? "it" : "\"" + path + "\"") + " must be " + rule);
  }

  JsonPlace operator[](const std::string& name) const {
    require(value.is_object(), "an object");
    const std::string inner = path.empty() ? name : path + "." + name;
    if (!value.contains(name)) throw JsonError("\"" + inner + "\" is missing");
    return {value.at(name), inner};
  }

  JsonPlace operator[](size_t index) const {
    return {value.at(index), path + "[" + std::to_string(index) + "]"};
  }
};

template <typename Value>
Json json_of(const Value& value) {
  if constexpr (std::is_arithmetic_v<Value> || std::same_as<Value, std::string> ||
                std::same_as<Value, Json>) {
    return value;
  } else if constexpr (std::is_enum_v<Value>) {
    return stored_names(value).at(static_cast<size_t>(value));
  } else if constexpr (requires { value.json(); }) {
    return value.json();
  } else if constexpr (requires { value.has_value(); }) {
    return value ? json_of(*value) : Json();
  } else if constexpr (requires { value.begin(); }) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(json_of(item));
    return list;
  } else {
    Json object;
    Value record = value;  // each_field takes no const record.
    each_field(record, [&](const char* name, const auto& member) { object[name] = json_of(member); });
    return object;
  }
}

enum class Missing { is_refused, keeps_default };

// Unknown members are ignored. Throws JsonError, with the path, for a value of the wrong kind.
template <typename Value>
void read_json(const JsonPlace& place, Value& value, Missing missing = Missing::is_refused) {
  const Json& json = place.value;
  if constexpr (std::same_as<Value, bool>) {
    place.require(json.is_boolean(), "true or false");
    json.get_to(value);
  } else if constexpr (std::unsigned_integral<Value>) {
    place.require(json.is_number_unsigned() && json.get<uint64_t>() <= std::numeric_limits<Value>::max(),
                  "a count");
    json.get_to(value);
  } else if constexpr (std::same_as<Value, double>) {
    place.require(json.is_number(), "a number");
    json.get_to(value);
  } else if constexpr (std::same_as<Value, std::string>) {
    place.require(json.is_string(), "a string");
    json.get_to(value);
  } else if constexpr (std::is_enum_v<Value>) {
    const auto names = stored_names(value);
    const auto found = std::ranges::find(names, json.is_string() ? json.get<std::string>() : "");
    std::string choices;
    for (const std::string_view name : names) choices.append(choices.empty() ? "" : ", ").append(name);
    place.require(found != names.end(), "one of " + choices);
    value = static_cast<Value>(found - names.begin());
  } else if constexpr (requires { value.read(place); }) {
    value.read(place);
  } else if constexpr (requires { value.has_value(); }) {
    if (!json.is_null()) read_json(place, value.emplace(), missing);
  } else if constexpr (requires { value.emplace_back(); }) {
    place.require(json.is_array(), "a list");
    value.clear();
    for (size_t index = 0; index < json.size(); ++index)
      read_json(place[index], value.emplace_back(), missing);
  } else {
    each_field(value, [&]<typename Member>(const char* name, Member&& member) {
      if constexpr (!std::same_as<Member, Json>) {
        if (missing == Missing::is_refused || json.contains(name)) read_json(place[name], member, missing);
      }
    });
  }
}

template <typename Record>
Record record_from(const Json& json, Missing missing = Missing::is_refused) {
  Record record;
  read_json({json}, record, missing);
  return record;
}

}  // namespace anygemm::host
