#include "host/ops/gemm/kernel.h"

#include <charconv>

#include "host/core/error.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/name_codec.h"

namespace anygemm::host {

bool NameCodec::take(std::string_view word, bool is_wanted) {
  if (!reads_ && is_wanted) text_ += word;
  if (!reads_) return is_wanted;
  if (text_.compare(position_, word.size(), word) != 0) return false;
  position_ += word.size();
  return true;
}

size_t NameCodec::one_of(std::string_view prefix, std::span<const std::string_view> words, size_t index) {
  if (!take(prefix, true)) refuse();
  for (size_t tried = 0; tried < words.size(); ++tried) {
    if (take(words[tried], tried == index)) return tried;
  }
  refuse();
}

void NameCodec::number(std::string_view prefix, uint32_t& value, uint32_t most) {
  if (!take(prefix, true)) refuse();
  if (!reads_) {
    text_ += std::to_string(value);
    return;
  }
  const auto [end, error] = std::from_chars(text_.data() + position_, text_.data() + text_.size(), value);
  if (error != std::errc{} || value == 0 || value > most) refuse();
  position_ = static_cast<size_t>(end - text_.data());
}

void NameCodec::optional_number(std::string_view prefix, uint32_t& value, uint32_t most) {
  if (take(prefix, value != 0)) number("", value, most);
}

void NameCodec::tile(Kernel& kernel) {
  for (const auto& [prefix, extent] :
       {std::pair{"-u", &kernel.mma_shape}, {"-w", &kernel.grid}, {"-r", &kernel.fragments}}) {
    number(prefix, extent->m);
    number("x", extent->n);
    number("x", extent->k);
  }
  number("-b", kernel.stages);
}

void NameCodec::pipelining(Kernel& kernel) {
  optional_number("-o", kernel.pipelined_at);
  optional_number("-f", kernel.scheduling_barrier, kMaxSchedulingBarrier);
}

void NameCodec::choice(KernelChoice& choice) {
  const std::optional<Family> id =
      reads_ ? family_named(std::string_view(text_).substr(0, text_.find('-'))) : choice.kernel.family;
  if (!id) refuse();
  choice.kernel.family = *id;
  take(family_name(*id), true);
  family_of(*id).spell(*this, choice.kernel);
  optional_number("/split", choice.split, kMaxSplitK);
  if (choice.split != 0) flag("-tail", choice.splits_tail);
  if (reads_ && position_ != text_.size()) refuse();
}

void NameCodec::refuse() const {
  std::string names;
  for (const KernelFamily* family : kernel_families()) {
    if (family == &family_of(family->id)) names.append(names.empty() ? "" : ", ").append(family->name);
  }
  throw Error(Failure::invalid_argument,
              "kernel \"" + text_ + "\" is neither a family (" + names + ") nor a name as a plan prints it");
}

void spell_plain_name(NameCodec& name, Kernel& kernel) {
  name.tile(kernel);
  name.pipelining(kernel);
}

std::string_view family_name(Family family) { return family_of(family).name; }

std::optional<Family> family_named(std::string_view name) {
  for (const KernelFamily* family : kernel_families()) {
    if (family->name == name) return family->id;
  }
  return std::nullopt;
}

std::string name_of(const Kernel& kernel) { return name_of(KernelChoice{kernel}); }

std::string name_of(const KernelChoice& choice) {
  NameCodec name;
  KernelChoice copy = choice;
  name.choice(copy);
  return name.text();
}

KernelChoice parse_kernel(std::string_view name) {
  KernelChoice choice;
  NameCodec(name).choice(choice);
  return choice;
}

}  // namespace anygemm::host
