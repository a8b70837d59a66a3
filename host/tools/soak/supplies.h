#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "host/managed/device.h"
#include "host/tools/soak/records.h"

namespace anygemm::host::stress {

// Random data that steps share. The device's copy is made by the first step that uses it.
struct Input {
  std::vector<std::byte> bytes;
  Buffer on_device;  // Packed, if these are quantized weights.
};

// All that a shape needs from the host's processor before it can run.
struct ReadyShape {
  Shape shape;
  std::shared_ptr<Input> weights;
  std::shared_ptr<Input> activations;  // A product reads as much as it needs, from the start.
  Problem problem;                     // With the weights as they lie on the device.
  PlanOptions options;
  std::vector<std::byte> result;  // Its pages are already mapped, so the device need not wait for that.
};

// With the weights as they lie on the host. The layouts and the narrowing are those of llama.cpp.
Problem problem_of(const Shape& shape);

// Makes the data and the pipelines of the next step while the device runs this one, and submits nothing.
// One thread at a time.
class Supplies {
 public:
  explicit Supplies(const Device& device) : device_(device) {}

  std::vector<ReadyShape> prepare(const Step& step);

 private:
  ReadyShape prepare(const Shape& shape);

  const Device& device_;
  Pattern pattern_ = Pattern::calibration;  // What it alone used is dropped when another begins.
  uint64_t seed_ = 0;
  std::map<std::tuple<Type, uint64_t, uint64_t>, std::shared_ptr<Input>> weights_;
  std::shared_ptr<Input> activations_;
};

}  // namespace anygemm::host::stress
