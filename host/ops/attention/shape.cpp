#include "host/ops/attention/shape.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "host/core/error.h"
#include "host/core/text.h"
#include "host/core/typed_text.h"
#include "host/ops/tuning/distance.h"

namespace anygemm::host {
namespace {

using std::to_string;

constexpr std::string_view kFirstWord = "attention";
constexpr std::array<std::string_view, 3> kMaskNames{"none", "causal", "given"};
constexpr std::array<std::string_view, 2> kLevelNames{"run", "batch"};
constexpr std::array<std::string_view, 2> kNarrowingNames{"none", "cache"};

[[noreturn]] void refuse(std::string_view text, std::string_view fault) {
  constexpr size_t kMostShown = 60;
  throw Error(Failure::invalid_argument,
              "'" + on_one_line(std::string(text.substr(0, kMostShown))) + "' " + std::string(fault) +
                  " a shape such as 'attention 512x16384 heads=32/8 dims=128x128 k=q8_0'");
}

// People write "512 x 4096", with the letter or with the sign, and "k = q8_0".
std::string without_inner_spaces(std::string text) {
  for (const auto& [loose, tight] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"\xC3\x97", "x"}, {" x", "x"}, {"x ", "x"}, {" =", "="}, {"= ", "="}, {" /", "/"}, {"/ ", "/"}}) {
    for (size_t at = text.find(loose); at != std::string::npos; at = text.find(loose, at))
      text.replace(at, loose.size(), tight);
  }
  return text;
}

void read_word(AttentionShape& shape, std::string_view word, std::string_view name, std::string_view value) {
  const auto require = [&](bool holds) {
    if (!holds) refuse(word, "does not belong in");
  };
  const auto count = [&](std::string_view text) {
    const uint64_t number = number_in<uint64_t>(text).value_or(0);
    if (number == 0) refuse(word, "needs whole numbers above zero, in digits alone, as in");
    return number;
  };
  const auto pair = [&](std::string_view separator) {
    const std::vector<std::string_view> parts = parts_of(value, separator);
    // One number stands for both in the heads and the dims.
    require(parts.size() == 2 || (parts.size() == 1 && !name.empty()));
    return std::pair{count(parts.front()), count(parts.back())};
  };
  const auto index_in = [&](const auto& names) {
    const auto found = std::ranges::find(names, value);
    require(found != names.end());
    return found - names.begin();
  };
  if (name.empty()) {
    require(word == value);
    std::tie(shape.queries, shape.keys) = pair("x");
  } else if (name == "heads") {
    std::tie(shape.heads, shape.key_heads) = pair("/");
  } else if (name == "dims") {
    std::tie(shape.key_dim, shape.value_dim) = pair("x");
  } else if (name == "k" || name == "v" || name == "q") {
    const std::optional<Type> type = type_named(value);
    require(type.has_value());
    (name == "k" ? shape.k_type : name == "v" ? shape.v_type : shape.q_type) = type.value_or(Type::f32);
  } else if (name == "mask") {
    shape.mask = static_cast<MaskKind>(index_in(kMaskNames));
  } else if (name == "level") {
    shape.determinism = static_cast<Determinism>(index_in(kLevelNames));
  } else if (name == "narrowing") {
    shape.may_narrow = index_in(kNarrowingNames) != 0;
  } else {
    require(name == "batches");
    shape.batches = count(value);
  }
}

uint64_t keys_in_reach(const Attention& attention) {
  const auto keys = static_cast<int64_t>(attention.keys);
  const auto window = static_cast<int64_t>(std::min(attention.window, 4 * kMaxAttentionLength));
  const int64_t last_position = attention.first_position + static_cast<int64_t>(attention.queries) - 1;
  const int64_t first = window != 0 ? attention.first_position - window + 1 : 0;
  int64_t end = window != 0 ? last_position + window : keys;
  if (attention.is_causal) end = last_position + 1;
  return static_cast<uint64_t>(std::max<int64_t>(std::min(end, keys) - std::max<int64_t>(first, 0), 0));
}

// From the dims on.
std::string details_of(const AttentionShape& shape) {
  const AttentionShape usual;
  std::string text = " dims=" + to_string(shape.key_dim) + "x" + to_string(shape.value_dim);
  const auto add = [&](bool is_unusual, std::string_view name, std::string_view value) {
    if (is_unusual) text.append(" ").append(name).append("=").append(value);
  };
  add(shape.k_type != usual.k_type, "k", info(shape.k_type).name);
  add(shape.v_type != usual.v_type, "v", info(shape.v_type).name);
  add(shape.q_type != usual.q_type, "q", info(shape.q_type).name);
  add(shape.mask != usual.mask, "mask", kMaskNames.at(static_cast<size_t>(shape.mask)));
  add(shape.batches != usual.batches, "batches", to_string(shape.batches));
  add(!shape.may_narrow, "narrowing", kNarrowingNames[0]);
  add(shape.determinism != usual.determinism, "level", kLevelNames[1]);
  return text;
}

}  // namespace

AttentionShape shape_of(const Attention& attention) {
  return {.k_type = attention.k.type,
          .v_type = attention.v.type,
          .q_type = attention.q.type,
          .may_narrow = attention.k.type == Type::bf16 ? attention.narrowing.bf16 : attention.narrowing.f16,
          // The portable level has the kernels of batch.
          .determinism = std::min(attention.determinism, Determinism::batch),
          .key_dim = attention.key_dim,
          .value_dim = attention.value_dim,
          .heads = attention.heads,
          .key_heads = attention.key_heads,
          .mask = attention.has_mask    ? MaskKind::given
                  : attention.is_causal ? MaskKind::causal
                                        : MaskKind::none,
          .batches = attention.batches,
          .queries = attention.queries,
          .keys = keys_in_reach(attention)};
}

Attention attention_of(const AttentionShape& shape) {
  return with_dense_strides({.batches = shape.batches,
                             .queries = shape.queries,
                             .keys = shape.keys,
                             .heads = shape.heads,
                             .key_heads = shape.key_heads,
                             .key_dim = shape.key_dim,
                             .value_dim = shape.value_dim,
                             .q = {shape.q_type},
                             .k = {shape.k_type},
                             .v = {shape.v_type},
                             .mask = {Type::f16},
                             .has_mask = shape.mask == MaskKind::given,
                             .mask_batches = shape.batches,
                             .first_position = static_cast<int64_t>(std::min(
                                 shape.keys - std::min(shape.keys, shape.queries), kMaxAttentionLength)),
                             .is_causal = shape.mask == MaskKind::causal,
                             .scale = 1 / std::sqrt(static_cast<double>(shape.key_dim)),
                             .narrowing = {.f16 = shape.may_narrow, .bf16 = shape.may_narrow},
                             .determinism = shape.determinism});
}

std::string text_of(const AttentionShape& shape) {
  return std::string(kFirstWord) + " " + to_string(shape.queries) + "x" + to_string(shape.keys) +
         " heads=" + to_string(shape.heads) + "/" + to_string(shape.key_heads) + details_of(shape);
}

std::string kind_of(const AttentionShape& shape) {
  AttentionShape single = shape;
  single.batches = 1;
  return std::string(kFirstWord) + details_of(single);
}

bool is_attention_shape(std::string_view text) { return normalized(text).starts_with(kFirstWord); }

AttentionShape parse_attention_shape(std::string_view text) {
  const std::string clean = without_inner_spaces(normalized(text));
  const std::vector<std::string_view> words = parts_of(clean, " ");
  if (words[0] != kFirstWord) refuse(words[0], "does not start");
  AttentionShape shape;
  std::set<std::string_view> names;
  for (const std::string_view word : std::span(words).subspan(1)) {
    const size_t equals = word.find('=');
    const std::string_view name = equals == std::string_view::npos ? "" : word.substr(0, equals);
    if (!names.insert(name).second) refuse(word, "repeats a part of");
    read_word(shape, word, name, word.substr(equals + 1));
  }
  if (!names.contains("") || !names.contains("heads") || !names.contains("dims"))
    refuse(clean, "lacks the sizes, the heads or the dims of");
  validate(attention_of(shape));
  return shape;
}

double distance_between(const AttentionShape& x, const AttentionShape& y) {
  const auto fixed = [](const AttentionShape& shape) {
    return std::tie(shape.k_type, shape.v_type, shape.key_dim, shape.value_dim, shape.may_narrow,
                    shape.determinism);
  };
  if (fixed(x) != fixed(y)) return std::numeric_limits<double>::infinity();
  // A tile's rows are the queries of all the heads that share a key head. The keys count half, as they
  // change the split more than the kernel.
  const auto group = [](const AttentionShape& shape) { return shape.heads / shape.key_heads; };
  const double distance = doublings(x.queries * group(x), y.queries * group(y)) +
                          doublings(x.batches * x.key_heads, y.batches * y.key_heads) +
                          (doublings(x.keys, y.keys) / 2);
  const bool is_alike =
      x.q_type == y.q_type && x.mask == y.mask && x.heads == y.heads && x.key_heads == y.key_heads;
  return is_alike ? distance : distance + kSmallDifference;
}

}  // namespace anygemm::host
