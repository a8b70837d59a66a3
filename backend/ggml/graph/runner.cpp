#include "backend/ggml/graph/runner.h"

#include <algorithm>

namespace anygemm::plugin {
namespace {

// The first submission is short, so that the device starts early. Each later one is recorded while the last
// runs, so it may be only as many times longer as the host is faster. Growing by 6 cost an H200 7% of its
// generation.
constexpr size_t kFirstSlices = 16;
constexpr size_t kSliceGrowth = 3;
constexpr size_t kMostSlices = 4096;
constexpr double kBudgetShare = 0.5;
// The load limit rises from idle only between submissions.
constexpr double kRampingSeconds = 0.05;
// Masks can make a submission of the plain kind look at most this much faster than the device is.
constexpr double kMostMaskedShare = 0.125;

}  // namespace

bool Runner::Estimate::depends_on_masks() const { return masked_seconds > kMostMaskedShare * seconds; }

void Runner::run(const Program& program) {
  if (program.commands.empty()) return;
  plain_.name = program.is_prompt ? "ggml prompt" : "ggml generation";
  masked_.name = program.is_prompt ? "ggml prompt, masked" : "ggml generation, masked";
  slices_.clear();
  estimate_ = {};
  most_slices_ = kFirstSlices;
  read_limits();
  for (const Command& command : program.commands) add(command);
  submit();
  device_.wait();
}

void Runner::read_limits() {
  const anygemm_device_limits limits = device_.limits();
  load_percent_ = limits.ramped_load_percent;
  limits_batches_ = limits.max_batch != 0;
  double seconds = kBudgetShare * limits.submission_seconds;
  if (load_percent_ < limits.load_percent) seconds = std::min(seconds, kRampingSeconds);
  const double slowness = device_.measured_slowness(plain_.name);
  plain_.most_seconds = seconds / slowness;
  // Attention's estimate takes every key to be seen, and the next mask may hide none. So what was measured
  // under masks can only shorten submissions.
  masked_.most_seconds = seconds / std::max({slowness, device_.measured_slowness(masked_.name), 1.0});
}

void Runner::add(const Command& command) {
  const bool is_masked = command.operands.mask.bytes != 0;
  const SlicedPlan& fitted = command.plan->fitted(load_percent_, (is_masked ? masked_ : plain_).most_seconds);
  for (size_t index = 0; index < fitted.slice_seconds.size(); ++index) {
    const double seconds = fitted.slice_seconds[index];
    // The parts of a batch that is too large are submitted apart, as smaller batches would be.
    const bool is_next_batch = index != 0 && limits_batches_;
    const Estimate longer = estimate_.plus(seconds, is_masked);
    if (is_next_batch || slices_.size() >= most_slices_ || longer.seconds > kind_of(longer).most_seconds)
      submit();
    // Dispatches that ran at the same time would add up to more than the load limit.
    const bool needs_barrier =
        !slices_.empty() && (slices_.back().command->level != command.level || load_percent_ < 100);
    slices_.push_back({&command, &fitted.plan, index, needs_barrier});
    estimate_ = estimate_.plus(seconds, is_masked);
  }
}

void Runner::submit() {
  if (slices_.empty()) return;
  device_.submit_paced(
      kind_of(estimate_).name, [&](anygemm_recording* recording) { record(*recording); }, estimate_.seconds);
  transfers_.forget_waiting();
  slices_.clear();
  estimate_ = {};
  most_slices_ = std::min(most_slices_ * kSliceGrowth, kMostSlices);
  read_limits();
}

void Runner::record(anygemm_recording& recording) const {
  VkCommandBuffer commands = recording.commands;
  transfers_.record_waiting(commands);
  for (const auto& [command, plan, index, needs_barrier] : slices_) {
    if (needs_barrier)
      vulkan_.barrier_after(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT);
    anygemm_operands operands = command->operands;
    operands.arguments = command->arguments.data();
    plan->add_slice(&recording, index, operands, command->label.empty() ? nullptr : command->label.c_str());
  }
}

}  // namespace anygemm::plugin
