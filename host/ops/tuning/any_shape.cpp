#include "host/ops/tuning/any_shape.h"

#include "host/core/typed_text.h"
#include "host/ops/attention/kernel.h"
#include "host/ops/gemm/kernel.h"

namespace anygemm::host {

std::string text_of(const AnyShape& shape) {
  return std::visit([](const auto& own) { return text_of(own); }, shape);
}

std::string kind_of(const AnyShape& shape) {
  return std::visit([](const auto& own) { return kind_of(own); }, shape);
}

AnyShape parse_any_shape(std::string_view text) {
  if (is_attention_shape(text)) return parse_attention_shape(text);
  return parse_shape(normalized(text));
}

std::string kernel_name_for(const AnyShape& shape, std::string_view name) {
  return std::holds_alternative<GemmShape>(shape) ? name_of(parse_kernel(name))
                                                  : name_of(parse_attention_kernel(name));
}

}  // namespace anygemm::host
