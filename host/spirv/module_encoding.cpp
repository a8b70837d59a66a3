#include "host/spirv/module_encoding.h"

#include <algorithm>
#include <array>
#include <optional>

#include "host/spirv/instructions.h"

namespace anygemm::spirv {
namespace {

// Every number is a LEB128 varint. A module is its length in words and its header. Then each instruction is
// its opcode, its length and its operands. An operand is written as
//   0          if it is one more than the newest id, and so becomes the newest;
//   3 * d + 1  if it lies a short distance d before the newest id;
//   3 * i + 2  if it is at place i among the recent words of this kind and the next;
//   3 * w + 3  as the word w otherwise.
// A type or a constant has another id in each module, but mostly the same place.
constexpr uint32_t kNearIds = 400;
// Smaller words are mostly literals and the first types, which are the same in every module.
constexpr uint32_t kSmallWords = 32;

// The latest comes first.
class RecentWords {
 public:
  [[nodiscard]] std::optional<size_t> place_of(uint32_t word) const {
    const auto found = std::ranges::find(words_, word);
    return found == words_.end() ? std::nullopt : std::optional<size_t>(found - words_.begin());
  }

  uint32_t take(size_t place) {
    std::rotate(words_.begin(), words_.begin() + place, words_.begin() + place + 1);
    return words_[0];
  }

  void add(uint32_t word) {
    if (word <= kSmallWords) return;
    words_.back() = word;
    take(words_.size() - 1);
  }

 private:
  std::array<uint32_t, 512> words_{};
};

void put(uint64_t number, std::vector<unsigned char>& bytes) {
  for (; number >= 0x80; number >>= 7U) bytes.push_back(static_cast<unsigned char>(number | 0x80U));
  bytes.push_back(static_cast<unsigned char>(number));
}

}  // namespace

void encode_module(std::span<const uint32_t> module, std::vector<unsigned char>& bytes) {
  put(module.size(), bytes);
  for (const uint32_t word : module.first(kHeaderWords)) put(word, bytes);
  uint32_t newest = 0;
  RecentWords recent;
  for (size_t at = kHeaderWords; at < module.size(); at += module[at] >> 16U) {
    put(module[at] & 0xffffU, bytes);
    put(module[at] >> 16U, bytes);
    for (const uint32_t word : module.subspan(at + 1, (module[at] >> 16U) - 1)) {
      if (word == newest + 1) {
        newest = word;
        put(0, bytes);
      } else if (word > kSmallWords && word <= newest && newest - word < kNearIds) {
        put((3 * uint64_t{newest - word}) + 1, bytes);
      } else if (const std::optional<size_t> place =
                     word > kSmallWords ? recent.place_of(word) : std::nullopt) {
        recent.take(*place);
        put((3 * uint64_t{*place}) + 2, bytes);
      } else {
        recent.add(word);
        put((3 * uint64_t{word}) + 3, bytes);
      }
    }
  }
}

std::vector<uint32_t> decode_module(std::span<const unsigned char> bytes) {
  size_t position = 0;
  const auto next = [&] {
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
      const unsigned char byte = bytes[position++];
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return number;
    }
  };

  std::vector<uint32_t> module(static_cast<size_t>(next()));
  size_t at = 0;
  while (at < kHeaderWords) module[at++] = static_cast<uint32_t>(next());
  uint32_t newest = 0;
  RecentWords recent;
  while (at < module.size()) {
    const uint64_t opcode = next();
    const uint64_t length = next();
    module[at++] = static_cast<uint32_t>((length << 16U) | opcode);
    for (uint64_t operand = 1; operand < length; ++operand) {
      const uint64_t code = next();
      const auto number = static_cast<uint32_t>((code - 1) / 3);
      if (code == 0) {
        module[at] = ++newest;
      } else if (code % 3 == 1) {
        module[at] = newest - number;
      } else if (code % 3 == 2) {
        module[at] = recent.take(number);
      } else {
        module[at] = number;
        recent.add(number);
      }
      ++at;
    }
  }
  return module;
}

}  // namespace anygemm::spirv
