#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "host/ops/attention/shape.h"
#include "host/ops/gemm/shape.h"

// The shape of any operation that can be tuned.
namespace anygemm::host {

using AnyShape = std::variant<GemmShape, AttentionShape>;

std::string text_of(const AnyShape& shape);
std::string kind_of(const AnyShape& shape);
// From a text as people type it. Throws Error.
AnyShape parse_any_shape(std::string_view text);

// The name as a plan spells it. Throws Error if the shape's operation has no kernel of that name.
std::string kernel_name_for(const AnyShape& shape, std::string_view name);

}  // namespace anygemm::host
