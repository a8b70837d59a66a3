#include "host/spirv/module_encoding.h"

#include "host/spirv/instructions.h"

namespace anygemm::spirv {
namespace {

// Every number is a LEB128 varint. A module is its length in words and its header. Then each instruction is
// its opcode, its length and its operands. An operand is written as
//   0          if it is one more than the newest id, and so becomes the newest;
//   2 * d + 1  if it lies a short distance d before the newest id;
//   2 * w + 2  as the word w otherwise.
constexpr uint32_t kNearIds = 400;
// Smaller words are mostly literals and the first types, which are the same in every module.
constexpr uint32_t kSmallWords = 32;

void put(uint64_t number, std::vector<unsigned char>& bytes) {
  for (; number >= 0x80; number >>= 7U) bytes.push_back(static_cast<unsigned char>(number | 0x80U));
  bytes.push_back(static_cast<unsigned char>(number));
}

}  // namespace

void encode_module(std::span<const uint32_t> module, std::vector<unsigned char>& bytes) {
  put(module.size(), bytes);
  for (const uint32_t word : module.first(kHeaderWords)) put(word, bytes);
  uint32_t newest = 0;
  for (size_t at = kHeaderWords; at < module.size(); at += module[at] >> 16U) {
    put(module[at] & 0xffffU, bytes);
    put(module[at] >> 16U, bytes);
    for (const uint32_t word : module.subspan(at + 1, (module[at] >> 16U) - 1)) {
      if (word == newest + 1) {
        newest = word;
        put(0, bytes);
      } else if (word > kSmallWords && word <= newest && newest - word < kNearIds) {
        put((2 * uint64_t{newest - word}) + 1, bytes);
      } else {
        put((2 * uint64_t{word}) + 2, bytes);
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
  while (at < module.size()) {
    const uint64_t opcode = next();
    const uint64_t length = next();
    module[at++] = static_cast<uint32_t>((length << 16U) | opcode);
    for (uint64_t operand = 1; operand < length; ++operand) {
      const uint64_t code = next();
      if (code == 0) ++newest;
      const bool is_id = code == 0 || code % 2 == 1;
      module[at++] = static_cast<uint32_t>(is_id ? newest - (code / 2) : (code / 2) - 1);
    }
  }
  return module;
}

}  // namespace anygemm::spirv
