#include "backend/ggml/graph/runner.h"

#include <algorithm>
#include <cmath>

namespace anygemm::plugin {
namespace {

// The first submission is short, so that the device starts early. The rest is recorded while it runs.
constexpr size_t kFirstPieces = 16;
constexpr size_t kPieceGrowth = 6;
constexpr size_t kMostPieces = 4096;
constexpr double kBudgetShare = 0.5;
// The load limit rises from idle only between submissions.
constexpr double kRampingSeconds = 0.05;
constexpr double kLaunchSeconds = 3e-6;
// The workgroups that fill a compute unit, and those that a load limit takes its share of.
constexpr uint64_t kFillingWorkgroups = 16;
constexpr uint64_t kLimitedWorkgroups = 4;

}  // namespace

void Runner::run(const Program& program) {
  if (program.steps.empty()) return;
  kind_ = program.is_prompt ? "ggml prompt" : "ggml generation";
  pieces_.clear();
  seconds_ = 0;
  most_pieces_ = kFirstPieces;
  read_limits();
  for (const Step& step : program.steps) {
    std::visit([&](const auto& work) { add(step, work); }, step.work);
  }
  submit();
  device_.wait();
}

void Runner::read_limits() {
  const anygemm_device_limits limits = device_.limits();
  load_percent_ = limits.ramped_load_percent;
  limits_batches_ = limits.max_batch != 0;
  double seconds = kBudgetShare * limits.submission_seconds;
  if (load_percent_ < limits.load_percent) seconds = std::min(seconds, kRampingSeconds);
  most_seconds_ = seconds / device_.measured_slowness(kind_);
}

void Runner::add(const Step& step, const KernelStep& kernel) {
  const Load& load = kernel.load;
  const uint64_t items_each = std::max<uint64_t>(facts_.max_loop_iterations / (load.item_iterations + 1), 1);
  for (uint64_t first = 0; first < load.items;) {
    uint64_t workgroups = load.is_uneven ? load.items : kFillingWorkgroups * facts_.compute_units;
    if (load_percent_ < 100) workgroups = kLimitedWorkgroups * facts_.compute_units * load_percent_ / 100;
    workgroups = std::clamp<uint64_t>(workgroups, 1, facts_.max_workgroups);

    const double item_seconds = load.seconds / static_cast<double>(load.items) * 100 / load_percent_;
    const double fitting =
        std::clamp(most_seconds_ / item_seconds, 1.0, static_cast<double>(load.items - first));
    const uint64_t count = std::min(static_cast<uint64_t>(fitting), workgroups * items_each);
    add({&step, nullptr, static_cast<uint32_t>(first), static_cast<uint32_t>(first + count),
         static_cast<uint32_t>(std::min(count, workgroups)), false},
        kLaunchSeconds + static_cast<double>(count) * item_seconds);
    first += count;
  }
}

void Runner::add(const Step& step, const ProductStep& product) {
  const SlicedPlan& plan = product.product->fitted(load_percent_, most_seconds_);
  for (uint32_t slice = 0; slice < plan.slices.size(); ++slice) {
    // The parts of a batch that is too large go apart, as smaller batches would.
    if (slice != 0 && limits_batches_) submit();
    add({&step, &plan, slice, slice + 1, plan.slices[slice].marks, false}, plan.slices[slice].seconds);
  }
}

void Runner::add(Piece piece, double seconds) {
  if (pieces_.size() >= most_pieces_ || seconds_ + seconds > most_seconds_) submit();
  // Dispatches that overlapped would add up to more than the load limit.
  piece.follows =
      !pieces_.empty() && (pieces_.back().step->level != piece.step->level || load_percent_ < 100);
  pieces_.push_back(piece);
  seconds_ += seconds;
}

void Runner::submit() {
  if (pieces_.empty()) return;
  device_.submit_paced(
      kind_, [&](anygemm_recording* recording) { record(*recording); }, seconds_);
  transfers_.forget_waiting();
  pieces_.clear();
  seconds_ = 0;
  most_pieces_ = std::min(most_pieces_ * kPieceGrowth, kMostPieces);
  read_limits();
}

void Runner::record(anygemm_recording& recording) const {
  VkCommandBuffer commands = recording.commands;
  transfers_.record_waiting(commands);
  for (const Piece& piece : pieces_) {
    if (piece.follows)
      vulkan_.barrier_after(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT);
    recording.expected_marks += piece.workgroups;
    if (const auto* product = std::get_if<ProductStep>(&piece.step->work)) {
      anygemm_operands operands = product->operands;
      operands.marks = recording.marks;
      piece.plan->plan.record_slice(piece.first, commands, operands);
      continue;
    }
    const auto& kernel = std::get<KernelStep>(piece.step->work);
    std::array<uint32_t, kPushWords> push = kernel.push.all();
    push[0] = static_cast<uint32_t>(recording.marks.address);
    push[1] = static_cast<uint32_t>(recording.marks.address >> 32U);
    push[2] = piece.first;
    push[3] = piece.end;
    vulkan_.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.pipeline);
    vulkan_.vkCmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push, push.data());
    vulkan_.vkCmdDispatch(commands, piece.workgroups, 1, 1);
  }
}

}  // namespace anygemm::plugin
