#include "host/tools/cli/arrays/npy_header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <set>
#include <utility>

#include "host/core/error.h"

namespace anygemm::host {
namespace {

constexpr size_t kMostDimensions = 64;  // NumPy's own limit.
constexpr bool kHostIsLittleEndian = std::endian::native == std::endian::little;
constexpr std::string_view kSupported =
    "anygemm reads float16, float32, float64, bfloat16, int8, uint8 and int32";

struct Dtype {
  Type type;
  // What NumPy writes, then what else it reads. It has no bfloat16: ml_dtypes' is saved as two opaque bytes.
  std::array<std::string_view, 3> spellings;
  bool is_bytes = false;
};

constexpr std::array<Dtype, 7> kDtypes{{
    {Type::f32, {"f4", "f", "float32"}},
    {Type::f16, {"f2", "e", "float16"}},
    {Type::bf16, {"V2", "V2", "bfloat16"}},
    {Type::f64, {"f8", "d", "float64"}},
    {Type::i8, {"i1", "b", "int8"}},
    {Type::i8, {"u1", "B", "uint8"}, true},
    {Type::i32, {"i4", "i", "int32"}},
}};

// A piece of a file, made safe for a terminal.
std::string quoted(std::string_view text) {
  constexpr size_t kMostShown = 24;
  std::string shown(text.substr(0, kMostShown));
  std::replace_if(
      shown.begin(), shown.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + shown + (text.size() > kMostShown ? "...'" : "'");
}

std::string_view kind_of(std::string_view code) {
  constexpr std::array<std::pair<char, std::string_view>, 7> kKinds{{{'i', " (integers)"},
                                                                     {'u', " (unsigned integers)"},
                                                                     {'b', " (booleans)"},
                                                                     {'c', " (complex numbers)"},
                                                                     {'O', " (Python objects)"},
                                                                     {'U', " (text)"},
                                                                     {'S', " (text)"}}};
  for (const auto& [letter, kind] : kKinds) {
    if (code.starts_with(letter)) return kind;
  }
  return "";
}

// The part of Python's literals that writers of .npy files use. It never recurses.
class Parser {
 public:
  Parser(std::string_view text, const std::string& name) : rest_(text) { header_.info.name = name; }

  NpyHeader parse() {
    std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
    expect("{");
    while (!accept("}")) {
      const std::string_view key = read_string();
      if (missing.erase(key) == 0) refuse("the header has an unknown or repeated key " + quoted(key));
      expect(":");
      if (key == "descr") {
        read_dtype();
      } else if (key == "shape") {
        read_shape();
      } else {
        header_.info.fortran_order = read_boolean();
      }
      if (!accept(",") && !comes_next("}")) refuse_syntax("',' or '}'");
    }
    skip_space();
    if (!rest_.empty()) refuse_syntax("only padding");
    if (!missing.empty()) refuse("the header lacks " + quoted(*missing.begin()));
    return header_;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    throw Error(Failure::invalid_argument, header_.info.name + ": " + cause);
  }

  [[noreturn]] void refuse_syntax(const std::string& expected) const {
    refuse("the header is damaged: expected " + expected + " at " +
           (rest_.empty() ? "its end" : quoted(rest_)));
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool comes_next(std::string_view token) {
    skip_space();
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!comes_next(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_syntax(quoted(token));
  }

  std::string_view read_string() {
    accept("u");  // Python 2.
    if (!comes_next("'") && !comes_next("\"")) refuse_syntax("a string");
    const size_t end = rest_.find(rest_.front(), 1);
    if (end == std::string_view::npos) refuse_syntax("a closed string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool read_boolean() {
    if (accept("True")) return true;
    if (!accept("False")) refuse_syntax("True or False");
    return false;
  }

  void read_dtype() {
    if (comes_next("[") || comes_next("(") || comes_next("{")) {
      refuse("a structured dtype is unsupported; " + std::string(kSupported));
    }
    const std::string_view descr = read_string();
    const std::string_view code = descr.substr(descr.find_first_of("<>=|") == 0 ? 1 : 0);
    header_.swap_bytes = descr.starts_with(kHostIsLittleEndian ? '>' : '<');
    for (const Dtype& dtype : kDtypes) {
      if (std::find(dtype.spellings.begin(), dtype.spellings.end(), code) == dtype.spellings.end()) continue;
      header_.info.type = dtype.type;
      header_.info.is_bytes = dtype.is_bytes;
      return;
    }
    refuse("the dtype " + quoted(descr) + std::string(kind_of(code)) + " is unsupported; " +
           std::string(kSupported));
  }

  void read_shape() {
    Shape& shape = header_.info.shape;
    expect("(");
    while (!accept(")")) {
      if (shape.size() == kMostDimensions) {
        refuse("the shape has more than " + std::to_string(kMostDimensions) + " dimensions");
      }
      uint64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc()) refuse_syntax("a size from 0 to 2^64 - 1");
      rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
      shape.push_back(size);
      accept("L");  // Python 2.
      // "(3)" is a number, not a tuple.
      if (!accept(",") && (shape.size() == 1 || !comes_next(")"))) refuse_syntax("','");
    }
  }

  std::string_view rest_;
  NpyHeader header_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view text, const std::string& name) {
  return Parser(text, name).parse();
}

std::string npy_header_text(const ArrayInfo& info) {
  std::string descr = kHostIsLittleEndian ? "<" : ">";
  if (element_bytes(info.type) == 1) descr = "|";
  for (const Dtype& dtype : kDtypes) {
    if (dtype.type == info.type && dtype.is_bytes == info.is_bytes) descr += dtype.spellings.front();
  }
  return "{'descr': '" + descr + "', 'fortran_order': " + (info.fortran_order ? "True" : "False") +
         ", 'shape': " + shape_text(info.shape) + ", }";
}

}  // namespace anygemm::host
