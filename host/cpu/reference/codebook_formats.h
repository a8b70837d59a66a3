// The CPU's decoders for the formats with a codebook, as WeightFormat::dequantize.
#pragma once

#include "host/cpu/reference/formats.h"

namespace anygemm::host {

SubBlock dequantize_iq1_s(const uint8_t* block, size_t index);
SubBlock dequantize_iq1_m(const uint8_t* block, size_t index);
SubBlock dequantize_iq2_xxs(const uint8_t* block, size_t index);
SubBlock dequantize_iq2_xs(const uint8_t* block, size_t index);
SubBlock dequantize_iq2_s(const uint8_t* block, size_t index);
SubBlock dequantize_iq3_xxs(const uint8_t* block, size_t index);
SubBlock dequantize_iq3_s(const uint8_t* block, size_t index);

}  // namespace anygemm::host
