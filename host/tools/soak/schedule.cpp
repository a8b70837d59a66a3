#include "host/tools/soak/schedule.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "host/core/arithmetic.h"
#include "host/core/error.h"

namespace anygemm::host::soak {
namespace {

using std::to_string;

// Llama-3-8B: the up, down and attention projections as they are usually quantized, and down again in f16.
constexpr std::array kLayers{Shape{Type::q4_k, 14336, 0, 4096}, Shape{Type::q6_k, 4096, 0, 14336},
                             Shape{Type::q8_0, 4096, 0, 4096}, Shape{Type::f16, 4096, 0, 14336}};
// Its attention at the end of Llama-3.1's context: for one new token, and for a prompt in llama.cpp's
// batches.
constexpr AttentionHeads kHeads{.heads = 32, .key_heads = 8};
constexpr uint64_t kLongContext = 131072;
constexpr std::array kAttentions{Shape{Type::q8_0, kLongContext, 1, 128, kHeads},
                                 Shape{Type::f16, kLongContext, 512, 128, kHeads}};
// Users have reported that this batch size passes where 512 resets the GPU.
constexpr uint64_t kRungBelow512 = 384;
constexpr Shape kSteadyShape{Type::f16, 8192, 8192, 8192};
// Any flipped bit of an 8-bit code changes the sums, as the last bit of a small f16 may not.
constexpr Shape kMemoryShape{Type::q8_0, 4096, 8, 14336};
constexpr std::array kMixedShapes{Shape{Type::f32, 1000, 333, 999},   Shape{Type::f16, 4096, 1, 4096},
                                  Shape{Type::q4_0, 11008, 17, 4096}, Shape{Type::q4_k, 4096, 512, 4096},
                                  Shape{Type::bf16, 2047, 100, 2049}, Shape{Type::q8_0, 2048, 3, 8192},
                                  Shape{Type::f16, 4095, 777, 1024},  Shape{Type::q4_0, 4864, 64, 896}};
constexpr Shape kPulseShape{Type::f16, 4096, 4096, 4096};
constexpr std::array kPulseHertz{1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1000.0};

constexpr double kLongestSeconds = 30 * 24 * 3600;
constexpr double kLapSeconds = 600;
constexpr double kMostLaps = 50;
constexpr uint64_t kLargestBatch = uint64_t{1} << 31U;

constexpr uint64_t kLargestDivisor = 512;
constexpr uint64_t kLeastRows = 16;
constexpr uint64_t kLeastK = 250;
constexpr uint64_t kBusyBatch = 128;  // About where a GEMM stops waiting for its weights.
constexpr double kLongestGemmSeconds = 0.2;
// A step of the ladder has time for this many GEMMs at the measured rate, which a thin one falls short of.
constexpr double kLeastGemms = 12;
// A step with this batch gets twice the time of a thin one: it is likelier to fail, and slower to check.
constexpr double kBatchOfDoubleTime = 2048;
// An attention step's time over a thin GEMM's. Its cache takes long to make, and its result to check.
constexpr double kAttentionShare = 4;
constexpr uint64_t kLeastKeys = 512;
// Thin GEMMs rotate among copies of their weights, or they would find them in a cache as no model does.
constexpr uint64_t kRotationBytes = uint64_t{256} << 20U;

Shape shrunk(Shape shape, uint64_t divisor) {
  shape.m = std::max(shape.m / divisor, kLeastRows);
  shape.k = round_up(std::max(shape.k / divisor, kLeastK), info(shape.weights).length);
  return shape;
}

Shape with_batch(Shape shape, uint64_t batch) {
  shape.n = batch;
  return shape;
}

// The attentions that follow the layers of one rung, in a ladder with this top.
std::vector<Shape> attentions_at(uint64_t batch, uint64_t top) {
  std::vector<Shape> shapes;
  for (const Shape& attention : kAttentions) {
    if (std::min(attention.n, top) == batch) shapes.push_back(with_batch(attention, batch));
  }
  return shapes;
}

// This note is also the journal's record of the top, which StepCoverage reads.
std::string note_on_top(uint64_t batch) {
  return "The ladder's top was lowered to batch " + to_string(batch) + ", for lack of memory.";
}

// Plans one lap. Each pattern has the same time.
class LapPlanner {
 public:
  LapPlanner(const SoakSettings& settings, const Capacity& capacity, double seconds_each,
             bool ladder_has_attention)
      : max_batch_(settings.limits.max_batch),
        capacity_(capacity),
        seconds_(seconds_each),
        ladder_has_attention_(ladder_has_attention) {}

  void add(Pattern pattern) {
    const size_t first = schedule.steps.size();
    if (pattern == Pattern::ladder) add_ladder();
    if (pattern == Pattern::steady) add_step(pattern, {fitted(kSteadyShape, usual_gemm_seconds())});
    if (pattern == Pattern::memory) add_memory();
    if (pattern == Pattern::threads) add_threads();
    if (pattern == Pattern::pulse) add_pulses();
    double shares = 0;
    for (size_t i = first; i < schedule.steps.size(); ++i) shares += schedule.steps[i].planned_seconds;
    for (size_t i = first; i < schedule.steps.size(); ++i)
      schedule.steps[i].planned_seconds *= seconds_ / shares;
  }

  Schedule schedule;

 private:
  SoakStep& add_step(Pattern pattern, std::vector<Shape> shapes) {
    return schedule.steps.emplace_back(
        SoakStep{.pattern = pattern, .shapes = std::move(shapes), .planned_seconds = 1});
  }

  [[nodiscard]] double usual_gemm_seconds() const { return std::min(kLongestGemmSeconds, seconds_ / 50); }

  // The weights and the activations, each with a packed copy, and two results. An attention has its cache,
  // its mask, its queries and its result, and the room for copies holds its workspace.
  [[nodiscard]] bool fits_memory(const Shape& shape) const {
    std::array buffers{bytes_of(shape.weights, shape.m * shape.k), 4 * shape.k * shape.n,
                       4 * shape.m * shape.n};
    if (const std::optional<AttentionHeads>& layer = shape.attention)
      buffers = {2 * layer->key_heads * buffers[0], 2 * layer->heads * buffers[1], 2 * shape.m * shape.n};
    // A comparison counts a result's words in 32 bits.
    const uint64_t largest = std::min(capacity_.allocation_bytes, uint64_t{1} << 33U) / 16 * 15;
    return std::ranges::max(buffers) <= largest &&
           2 * (buffers[0] + buffers[1] + buffers[2]) <= capacity_.memory_bytes / 4 * 3;
  }

  // The batch gives way first while it is large, then the weights, then the rest of the batch.
  [[nodiscard]] Shape fitted(const Shape& real, double gemm_seconds) const {
    Shape shape = with_batch(real, std::min(real.n, max_batch_));
    const auto fits = [&] { return shape.flops() <= capacity_.flops * gemm_seconds && fits_memory(shape); };
    while (!fits() && shape.n > kBusyBatch) shape.n /= 2;
    for (uint64_t divisor = 2; !fits() && divisor <= kLargestDivisor; divisor *= 2) {
      shape = with_batch(shrunk(real, divisor), shape.n);
    }
    while (!fits() && shape.n > 1) shape.n /= 2;
    return shape;
  }

  // The context gives way first, then the heads. The queries stay, as the rung's batch does.
  [[nodiscard]] Shape fitted_attention(Shape shape, double step_seconds) const {
    AttentionHeads layer = kHeads;
    const auto fits = [&] {
      // With few queries it waits for its cache, as a GEMM with few columns does for its weights.
      const Shape busy = with_batch(shape, std::max(shape.n, kBusyBatch * layer.key_heads / layer.heads));
      return busy.flops() * kLeastGemms <= capacity_.flops * step_seconds && fits_memory(shape);
    };
    while (!fits() && shape.m > kLeastKeys) shape.m /= 2;
    while (!fits() && layer.key_heads > 1) {
      layer = {.heads = layer.heads / 2, .key_heads = layer.key_heads / 2};
      shape.attention = layer;
    }
    return shape;
  }

  void fit_attentions(std::span<SoakStep> ladder) {
    double shares = 0;
    for (const SoakStep& step : ladder) shares += step.planned_seconds;
    uint64_t least_keys = kLongContext;
    for (SoakStep& step : ladder) {
      if (!step.is_attention()) continue;
      Shape& shape = step.shapes.front();
      shape = fitted_attention(shape, seconds_ * step.planned_seconds / shares);
      least_keys = std::min(least_keys, shape.m);
      if (shape.m > kLeastKeys) step.fill_bytes = std::min(kRotationBytes, capacity_.memory_bytes / 8);
    }
    if (least_keys == kLongContext) return;
    schedule.notes.push_back(
        "The context of the ladder's attention was cut to as few as " + to_string(least_keys) +
        " keys to suit the device. A longer --duration or a larger --memory allows a longer one.");
  }

  [[nodiscard]] bool ladder_fits_memory(uint64_t batch, uint64_t divisor) const {
    return std::ranges::all_of(
        kLayers, [&](const Shape& layer) { return fits_memory(with_batch(shrunk(layer, divisor), batch)); });
  }

  [[nodiscard]] bool ladder_fits_time(const std::vector<uint64_t>& rungs, uint64_t divisor) const {
    const uint64_t tokens = std::accumulate(rungs.begin(), rungs.end(), uint64_t{0});
    double flops = 0;
    for (const Shape& layer : kLayers) flops += with_batch(shrunk(layer, divisor), tokens).flops();
    return flops * kLeastGemms <= capacity_.flops * seconds_;
  }

  void add_ladder() {
    std::vector<uint64_t> rungs;
    uint64_t divisor = 1;
    for (;; divisor *= 2) {
      rungs = rungs_up_to(max_batch_);
      while (rungs.size() > 1 && !ladder_fits_memory(rungs.back(), divisor)) rungs.pop_back();
      // A small GPU keeps the real layers and loses the top rungs, as it would with the model itself.
      const bool has_room = ladder_fits_memory(std::min(max_batch_, kBusyBatch), divisor);
      if ((has_room && ladder_fits_time(rungs, divisor)) || divisor == kLargestDivisor) break;
    }
    if (divisor != 1) {
      schedule.notes.push_back(
          "The sides of the ladder's layers were divided by up to " + to_string(divisor) +
          " to suit the device. A longer --duration or a larger --memory allows larger ones.");
    }
    if (rungs.back() != max_batch_) schedule.notes.push_back(note_on_top(rungs.back()));
    const size_t first = schedule.steps.size();
    for (const uint64_t batch : rungs) {
      for (const Shape& layer : kLayers) {
        SoakStep& step = add_step(Pattern::ladder, {with_batch(shrunk(layer, divisor), batch)});
        step.planned_seconds += static_cast<double>(batch) / kBatchOfDoubleTime;
        if (batch <= kBusyBatch)
          step.fill_bytes = std::min(kRotationBytes, capacity_.memory_bytes / 8) / (divisor * divisor);
      }
      if (!ladder_has_attention_) continue;
      for (const Shape& attention : attentions_at(batch, rungs.back()))
        add_step(Pattern::ladder, {attention}).planned_seconds = kAttentionShare;
    }
    fit_attentions(std::span(schedule.steps).subspan(first));
  }

  void add_memory() {
    SoakStep& step = add_step(Pattern::memory, {fitted(kMemoryShape, usual_gemm_seconds())});
    const Shape& shape = step.shapes.front();
    const double copies_in_time = capacity_.flops * seconds_ / 4 / shape.flops();
    const double bytes_in_time =
        copies_in_time * static_cast<double>(bytes_of(shape.weights, shape.m * shape.k));
    step.fill_bytes =
        static_cast<uint64_t>(std::min(bytes_in_time, static_cast<double>(capacity_.memory_bytes)));
    if (step.fill_bytes < capacity_.memory_bytes) {
      schedule.notes.emplace_back(
          "The memory pattern fills only as much as the device can read in its time.");
    }
  }

  void add_threads() {
    SoakStep& step = add_step(Pattern::threads, {});
    for (const Shape& shape : kMixedShapes)
      step.shapes.push_back(fitted(shape, usual_gemm_seconds() / kMixedShapes.size()));
  }

  void add_pulses() {
    for (const double hertz : kPulseHertz) {
      // A pulse is half a period, and at least two GEMMs.
      add_step(Pattern::pulse, {fitted(kPulseShape, std::min(0.25 / hertz, usual_gemm_seconds()))}).hertz =
          hertz;
    }
  }

  uint64_t max_batch_;
  Capacity capacity_;
  double seconds_;
  bool ladder_has_attention_;
};

}  // namespace

void validate(const SoakSettings& settings) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw Error(Failure::invalid_argument, rule);
  };
  const auto is_percentage = [](uint32_t value) { return value >= 1 && value <= 100; };
  require(settings.seconds > 0 && settings.seconds <= kLongestSeconds,
          "--duration must be above 0 and at most 30 days");
  require(!settings.patterns.empty() && std::ranges::count(settings.patterns, Pattern::calibration) == 0,
          "--pattern must name at least one pattern");
  require(settings.limits.max_batch >= 1 && settings.limits.max_batch <= kLargestBatch,
          "--max-batch must be from 1 to 2^31");
  require(is_percentage(settings.limits.load_percent), "--load-limit must be from 1 to 100");
  require(is_percentage(settings.memory_percent.value_or(1)), "--memory must be from 1 to 100");
  require(settings.limits.budget_seconds >= 1e-3 && settings.limits.budget_seconds <= 60,
          "--time-budget must be from 1ms to 60s");
  require(settings.max_celsius >= 20 && settings.max_celsius <= 120,
          "--max-temperature must be from 20 to 120 degrees Celsius");
}

std::string describe(const SoakStep& step) {
  std::string text(name_of(step.pattern));
  if (step.hertz != 0) text += " at " + to_string(std::lround(step.hertz)) + " Hz";
  if (step.shapes.size() != 1) return text + ": " + to_string(step.shapes.size()) + " shapes at once";
  const Shape& shape = step.shapes.front();
  if (shape.attention) {
    return text + ": attention, " + to_string(shape.attention->heads) + " heads over " + to_string(shape.m) +
           " " + std::string(info(shape.weights).name) + " keys, batch " + to_string(shape.n);
  }
  return text + ": " + std::string(info(shape.weights).name) + " " + to_string(shape.m) + " x " +
         to_string(shape.k) + ", batch " + to_string(shape.n);
}

std::vector<uint64_t> rungs_up_to(uint64_t max_batch) {
  std::vector<uint64_t> rungs;
  for (uint64_t batch = 1; batch < std::min(max_batch, kLargestBatch); batch *= 2) {
    rungs.push_back(batch);
    if (batch == 256 && kRungBelow512 < max_batch) rungs.push_back(kRungBelow512);
  }
  rungs.push_back(max_batch);
  return rungs;
}

Schedule make_schedule(const SoakSettings& settings, const Capacity& capacity, bool ladder_has_attention) {
  validate(settings);
  const auto patterns = static_cast<double>(settings.patterns.size());
  const double laps = std::clamp(std::floor(settings.seconds / patterns / kLapSeconds), 1.0, kMostLaps);
  LapPlanner planner(settings, capacity, settings.seconds / laps / patterns, ladder_has_attention);
  for (const Pattern pattern : settings.patterns) planner.add(pattern);

  Schedule schedule{.steps = {}, .notes = planner.schedule.notes};
  for (uint32_t lap = 0; lap < static_cast<uint32_t>(laps); ++lap) {
    for (const SoakStep& step : planner.schedule.steps) schedule.steps.emplace_back(step).lap = lap;
  }
  return schedule;
}

StepCoverage::StepCoverage(const History& history) {
  const SoakSettings& settings = history.runs.back().settings;
  for (const Pattern pattern : settings.patterns) {
    if (pattern == Pattern::ladder) {
      for (const uint64_t batch : rungs_up_to(settings.limits.max_batch)) {
        for (const Shape& layer : kLayers) lacking_.insert(key_of({.shapes = {with_batch(layer, batch)}}));
        top_batch_ = batch;
        if (std::ranges::count(history.notes, note_on_top(batch)) != 0) break;
      }
      if (!history.runs.back().ladder_has_attention) continue;
      for (const Shape& attention : kAttentions)
        lacking_.insert(key_of({.shapes = {with_batch(attention, std::min(attention.n, top_batch_))}}));
    } else if (pattern == Pattern::pulse) {
      for (const double hertz : kPulseHertz) lacking_.insert(key_of({.pattern = pattern, .hertz = hertz}));
    } else {
      lacking_.insert(key_of({.pattern = pattern}));
    }
  }
  steps_ = lacking_.size();
  for (const StepRecord& record : std::span(history.steps).subspan(history.first_step_of_schedule)) {
    if (record.result.outcome != Outcome::passed) continue;
    lacking_.erase(key_of(record.step));
    const Shape& shape = record.step.shapes.front();
    const auto is_whole = [&](const Shape& layer) {
      return layer.weights == shape.weights && layer.m == shape.m && layer.k == shape.k;
    };
    if (shape.attention) {
      has_shrunk_attention_ = has_shrunk_attention_ || shape.m != kLongContext;
    } else if (record.step.pattern == Pattern::ladder && std::ranges::none_of(kLayers, is_whole)) {
      has_shrunk_layers_ = true;
    }
  }
}

bool StepCoverage::lacks(const SoakStep& step) const { return lacking_.contains(key_of(step)); }

StepCoverage::Key StepCoverage::key_of(const SoakStep& step) {
  const Shape shape = step.pattern == Pattern::ladder ? step.shapes.front() : Shape();
  return {step.pattern, shape.n, shape.weights, step.is_attention(), step.hertz};
}

}  // namespace anygemm::host::soak
