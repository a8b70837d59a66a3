#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

#include "backend/ggml/graph/program.h"

namespace anygemm::plugin {

// One piece of each is in use at a time.
enum class ScratchUse { workspace, first_copy, second_copy, packed_activations };

// Device memory that the steps of all programs take turns with.
class Scratch {
 public:
  explicit Scratch(Device& device) : device_(device) {}

  const std::shared_ptr<const Buffer>& take(ScratchUse use, uint64_t bytes);
  void release();
  [[nodiscard]] uint64_t bytes() const;
  // Changes whenever a buffer is replaced. The old one lives as long as the programs that use it.
  [[nodiscard]] uint64_t version() const { return version_; }

 private:
  // Small products take turns with a few workspaces, so that Q, K and V can run side by side.
  static constexpr size_t kUses = 4;
  static constexpr size_t kSmallWorkspaces = 3;

  Device& device_;
  std::array<std::shared_ptr<const Buffer>, kUses + kSmallWorkspaces> buffers_;
  size_t turn_ = 0;
  uint64_t version_ = 0;
};

// Collects the steps of a program, and gives each the earliest level that the memory it touches allows.
class Builder {
 public:
  using Ranges = std::initializer_list<Range>;

  Builder(const anygemm_shader_facts& facts, Pipelines& pipelines, Scratch& scratch)
      : facts_(facts), pipelines_(pipelines), scratch_(scratch) {}

  [[nodiscard]] const anygemm_shader_facts& facts() const { return facts_; }
  [[nodiscard]] bool keeps_subnormals() const { return pipelines_.keeps_subnormals(); }
  // For a kernel that does little but move so many bytes.
  [[nodiscard]] Load memory_load(uint64_t items, uint64_t bytes, uint64_t item_iterations) const;

  Range scratch(ScratchUse use, uint64_t bytes);
  View scratch(ScratchUse use, ggml_type type, const std::array<uint64_t, 4>& extent);

  void add(const Kernel& kernel, const Push& push, const Load& load, Ranges reads, Ranges writes);
  // The workspace is supplied here.
  void add(std::shared_ptr<Product> product, anygemm_operands operands);
  void mark_as_prompt() { program_.is_prompt = true; }

  [[nodiscard]] size_t step_count() const { return program_.steps.size(); }
  [[nodiscard]] bool is_written_since(size_t step, const Range& range) const;

  Program finish();

 private:
  struct Access {
    std::array<Range, 5> reads;
    std::array<Range, 2> writes;
  };

  void place(Step step, Ranges reads, Ranges writes);

  const anygemm_shader_facts& facts_;
  Pipelines& pipelines_;
  Scratch& scratch_;
  Program program_;
  std::vector<Access> accesses_;
  uint32_t least_level_ = 0;
};

}  // namespace anygemm::plugin
