#pragma once

#include <cstdint>
#include <vector>

#include "host/device/facts.h"
#include "host/tools/tune/models/model.h"
#include "host/tools/tune/need.h"

// The shapes for which the llama.cpp plugin looks up the tuning table when it runs a model.
namespace anygemm::host::tune {

// How llama.cpp is run.
struct Usage {
  std::vector<uint64_t> tokens;  // In a batch. Empty: the usual mix of generation and prompts.
  uint64_t context = 8192;
  Type key_cache = Type::f16;
  Type value_cache = Type::f16;
  Determinism determinism = Determinism::run;
};

// The largest share comes first. They depend on the device's table, by which a fusion chooses whether to pack
// its activations and whether to run in GEMV kernels.
std::vector<Need> needs_of(const Model& model, const Usage& usage, const DeviceFacts& facts);

}  // namespace anygemm::host::tune
