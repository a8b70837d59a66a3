#include "host/tools/tune/models/gguf.h"

#include <fmt/format.h>

#include <bit>
#include <fstream>
#include <string_view>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/files.h"
#include "host/core/text.h"
#include "host/tools/common/command.h"

namespace anygemm::host::tune {
namespace {

namespace fs = std::filesystem;

// A vocabulary takes some 10 MiB, and the largest models have a few thousand tensors.
constexpr uint64_t kMostHeaderBytes = uint64_t{256} << 20U;
constexpr uint64_t kMostTensors = 65536;
constexpr uint64_t kMostKeys = 65536;
// Longer keys and arrays say nothing of a model's layers, and are skipped.
constexpr uint64_t kLongestName = 256;
constexpr uint64_t kLongestArray = 4096;
constexpr uint64_t kMostNumbers = uint64_t{1} << 20U;
constexpr uint64_t kMostParts = 99999;

enum class ValueType : uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };
constexpr std::array<uint32_t, 13> kValueBytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

class Reader {
 public:
  explicit Reader(const fs::path& path) : name_(path_text(path)) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) fail("cannot be read (" + error.message() + ")");
    if (!fs::is_regular_file(status)) fail("is not an ordinary file; name a model's GGUF file");
    file_.open(path, std::ios::binary);
    if (!file_) fail("cannot be read (" + last_error().message() + ")");
    size_ = fs::file_size(path, error);
  }

  GgufHeader read() {
    read_magic();
    const uint64_t tensors = count("tensors", kMostTensors);
    const uint64_t keys = count("keys", kMostKeys);
    for (uint64_t i = 0; i < keys; ++i) read_key();
    for (uint64_t i = 0; i < tensors; ++i) read_tensor();
    return std::move(header_);
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const { refuse(name_ + " " + fault); }

  void claim(uint64_t bytes) {
    position_ = saturating_add(position_, bytes);
    if (position_ > size_) fail("is cut short or damaged: it ends inside its header");
    if (position_ > kMostHeaderBytes)
      fail(fmt::format("is damaged: its header claims over {} MiB", kMostHeaderBytes >> 20U));
  }

  void check_stream() const {
    if (!file_.good()) fail("cannot be read to the end of its header");
  }

  void skip(uint64_t bytes) {
    claim(bytes);
    // Unlike a seek, this keeps the buffer, which matters for the many short strings of a vocabulary.
    if (file_.ignore(static_cast<std::streamsize>(bytes)).gcount() != static_cast<std::streamsize>(bytes))
      check_stream();
  }

  std::string bytes(uint64_t count) {
    claim(count);
    std::string text(count, '\0');
    file_.read(text.data(), std::ssize(text));
    check_stream();
    return text;
  }

  uint64_t integer(uint32_t width) {
    uint64_t value = 0;
    const std::string stored = bytes(width);
    for (uint32_t i = 0; i < width; ++i) value |= uint64_t{static_cast<uint8_t>(stored[i])} << (8 * i);
    return value;
  }

  uint64_t count(std::string_view what, uint64_t most) {
    const uint64_t value = integer(8);
    if (value > most)
      fail(fmt::format("is damaged: it claims {} {}, and the limit is {}", value, what, most));
    return value;
  }

  // Empty if it is too long to be of interest.
  std::string short_text() {
    const uint64_t length = integer(8);
    if (length <= kLongestName) return bytes(length);
    skip(length);
    return {};
  }

  void read_magic() {
    const std::string magic = bytes(std::min<uint64_t>(size_, 4));
    if (magic == "vers") fail("is not a GGUF file; if it is a Git LFS pointer, fetch the model itself");
    if (magic != "GGUF") fail("is not a GGUF file");
    const uint64_t version = integer(4);
    if (version != 0 && (version & 0xFFFFU) == 0)
      fail("is big-endian, which the llama.cpp plugin cannot run");
    if (version != 2 && version != 3)
      fail(fmt::format("has version {} of GGUF; versions 2 and 3 can be read", version));
  }

  ValueType value_type(const std::string& key) {
    const uint64_t type = integer(4);
    if (type >= kValueBytes.size())
      fail(fmt::format("is damaged: the key '{}' has the unknown type {}", on_one_line(key), type));
    return static_cast<ValueType>(type);
  }

  double number(ValueType type) {
    const uint64_t bits = integer(kValueBytes.at(static_cast<size_t>(type)));
    switch (type) {
      case ValueType::i8:
        return static_cast<int8_t>(bits);
      case ValueType::i16:
        return static_cast<int16_t>(bits);
      case ValueType::i32:
        return static_cast<int32_t>(bits);
      case ValueType::i64:
        return static_cast<double>(static_cast<int64_t>(bits));
      case ValueType::f32:
        return static_cast<double>(std::bit_cast<float>(static_cast<uint32_t>(bits)));
      case ValueType::f64:
        return std::bit_cast<double>(bits);
      default:
        return static_cast<double>(bits);
    }
  }

  void read_key() {
    const std::string key = short_text();
    ValueType type = value_type(key);
    if (type == ValueType::string && key == "general.architecture") {
      header_.architecture = short_text();
      return;
    }
    uint64_t length = 1;
    if (type == ValueType::array) {
      type = value_type(key);
      length = integer(8);
    }
    if (type == ValueType::array)
      fail(fmt::format("has nested arrays in the key '{}', which llama.cpp cannot read", on_one_line(key)));
    if (type == ValueType::string) {
      if (length > (size_ - position_) / 8) claim(kSaturated);
      for (uint64_t i = 0; i < length; ++i) skip(integer(8));
    } else if (key.empty() || length > kLongestArray) {
      skip(saturating_multiply(length, kValueBytes.at(static_cast<size_t>(type))));
    } else {
      numbers_ += length;
      if (numbers_ > kMostNumbers) fail("is damaged: its metadata hold over a million numbers");
      std::vector<double>& values = header_.numbers[key];
      values.resize(length);
      for (double& value : values) value = number(type);
    }
  }

  void read_tensor() {
    const std::string name = short_text();
    if (name.empty()) fail("is damaged: a tensor's name is empty or far too long");
    const std::string damage = "is damaged: the tensor '" + on_one_line(name) + "' ";
    GgufTensor tensor;
    const uint64_t axes = integer(4);
    if (axes > tensor.extent.size()) fail(damage + fmt::format("claims {} axes", axes));
    for (uint64_t axis = 0; axis < axes; ++axis) tensor.extent.at(axis) = integer(8);
    tensor.type = static_cast<uint32_t>(integer(4));
    skip(8);  // The offset of its weights.
    if (!header_.tensors.emplace(name, tensor).second) fail(damage + "appears twice");
  }

  std::string name_;
  std::ifstream file_;
  uint64_t size_ = 0;
  uint64_t position_ = 0;
  uint64_t numbers_ = 0;
  GgufHeader header_;
};

// Zero unless it is a whole number from 0 to `most`.
uint64_t count_in(const GgufHeader& header, const std::string& key, uint64_t most) {
  const auto found = header.numbers.find(key);
  if (found == header.numbers.end() || found->second.size() != 1) return 0;
  const double value = found->second[0];
  return value >= 0 && value <= static_cast<double>(most) ? static_cast<uint64_t>(value) : 0;
}

std::string part_suffix(uint64_t index, uint64_t parts) {
  return fmt::format("-{:05}-of-{:05}.gguf", index + 1, parts);
}

// The first part has the metadata, and each has some of the tensors.
GgufHeader read_parts(const fs::path& path, uint64_t own_index, uint64_t parts) {
  const std::string suffix = part_suffix(own_index, parts);
  if (!path_text(path).ends_with(suffix)) {
    refuse(fmt::format("{} is part {} of {}, so its name must end in {} for the others to be found",
                       path_text(path), own_index + 1, parts, suffix));
  }
  const fs::path stem = path.native().substr(0, path.native().size() - suffix.size());
  GgufHeader whole;
  for (uint64_t index = 0; index < parts; ++index) {
    const fs::path file = fs::path(stem) += part_suffix(index, parts);
    if (std::error_code error; !fs::exists(file, error))
      refuse(fmt::format("{} is missing; the model has {} parts", path_text(file), parts));
    GgufHeader part = Reader(file).read();
    if (count_in(part, "split.no", kMostParts) != index || count_in(part, "split.count", kMostParts) != parts)
      refuse(fmt::format("{} is not part {} of {} of this model", path_text(file), index + 1, parts));
    if (index == 0) {
      whole = std::move(part);
      continue;
    }
    whole.tensors.merge(part.tensors);
    if (!part.tensors.empty()) refuse(path_text(file) + " repeats a tensor of an earlier part");
    if (whole.tensors.size() > kMostTensors)
      refuse(fmt::format("{} and its other parts have over {} tensors", path_text(path), kMostTensors));
  }
  const uint64_t promised = count_in(whole, "split.tensors.count", kMostTensors);
  if (promised != 0 && promised != whole.tensors.size()) {
    refuse(fmt::format("{} and its other parts have {} tensors, and should have {}", path_text(path),
                       whole.tensors.size(), promised));
  }
  return whole;
}

}  // namespace

GgufHeader read_gguf(const fs::path& path) {
  GgufHeader header = Reader(path).read();
  const uint64_t parts = count_in(header, "split.count", kMostParts);
  if (parts <= 1) return header;
  const uint64_t index = count_in(header, "split.no", kMostParts);
  header = {};
  return read_parts(path, index, parts);
}

}  // namespace anygemm::host::tune
