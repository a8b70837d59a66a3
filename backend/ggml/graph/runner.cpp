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

void Runner::run(const Program& program, std::unique_ptr<Replay>* replay) {
  if (program.commands.empty()) return;
  plain_.name = program.is_prompt ? "ggml prompt" : "ggml generation";
  masked_.name = program.is_prompt ? "ggml prompt, masked" : "ggml generation, masked";
  slices_.clear();
  estimate_ = {};
  most_slices_ = kFirstSlices;
  read_limits();
  if (replay == nullptr || !try_replay(program, *replay)) {
    for (const uint32_t index : program.order) add(program.commands[index]);
    submit();
  }
  device_.wait();
}

bool Runner::try_replay(const Program& program, std::unique_ptr<Replay>& replay) {
  if (is_load_limited_ || limits_batches_ || program.commands.size() <= kFirstSlices) return false;
  Estimate whole;
  for (const Command& command : program.commands) {
    for (const double seconds : command.plan->usual().slice_seconds)
      whole = whole.plus(seconds, command.is_masked());
  }
  if (whole.seconds > kind_of(whole).most_seconds) return false;
  const auto record = [&](anygemm_recording* recording) {
    transfers_.record_waiting(recording->commands);
    if (!replay) replay = std::make_unique<Replay>(device_, vulkan_, program, recording->marks);
    replay->add_to(*recording);
  };
  device_.submit_paced(kind_of(whole).name, record, whole.seconds);
  transfers_.forget_waiting();
  return true;
}

void Runner::read_limits() {
  const anygemm_device_limits limits = device_.limits();
  load_percent_ = limits.ramped_load_percent;
  is_load_limited_ = limits.load_percent < 100;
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
  const bool is_masked = command.is_masked();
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
  std::vector<anygemm_operands> groups;
  for (const auto& [command, plan, index, needs_barrier] : slices_) {
    if (needs_barrier)
      vulkan_.barrier_after(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT);
    command->fill(groups);
    plan->add_slice(&recording, index, groups, command->label.empty() ? nullptr : command->label.c_str());
  }
}

}  // namespace anygemm::plugin
