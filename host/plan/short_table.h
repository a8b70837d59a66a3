#pragma once

#include "host/plan/product.h"
#include "host/plan/push.h"
#include "host/plan/storage.h"

// shaders/common/short_table.glsl. `a` and `b` are the inputs as the main kernel finds them.
namespace anygemm::host {

// For a product without groups, side arrays or sorted columns.
bool fits_short_table(const Product& product, const Storage& a, const Storage& b);
void push_short_table(Push& push, const Product& product, const Storage& a, const Storage& b);

}  // namespace anygemm::host
