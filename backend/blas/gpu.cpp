#include "backend/blas/gpu.h"

#include <anygemm.hpp>
#include <cstring>
#include <utility>
#include <vector>

#include "backend/blas/inspection.h"

namespace anygemm::blas {
namespace {

// A larger matrix is updated by GEMMs, which work in blocks.
constexpr int64_t kMostUpdateBytes = int64_t{64} << 20U;

void relay_log(void* settings, uint32_t severity, const char* message) {
  static_cast<const Settings*>(settings)->log(
      severity == ANYGEMM_LOG_NOTE ? Verbosity::info : Verbosity::warning, message);
}

void pack_vector(const View& vector, int64_t length, std::byte* packed) {
  for (int64_t i = 0; i < length; ++i)
    std::memcpy(packed + i * vector.element_bytes, vector.from(i, 0).first, vector.element_bytes);
}

// Calls visit(the caller's bytes, offset in a matrix without gaps, count) for each column's part of the
// triangle.
template <typename Visit>
void for_each_column(const Call& call, const Visit& visit) {
  for (int64_t column = 0; column < call.n; ++column) {
    const int64_t row = call.first_row(column);
    visit(call.c.from(row, column).first, (column * call.m + row) * call.c.element_bytes,
          (call.end_row(column) - row) * call.c.element_bytes);
  }
}

int run_update(anygemm_device* device, const Call& call, uint32_t determinism) {
  anygemm_update update =
      anygemm_update_init(is_double(call.type) ? ANYGEMM_F64 : ANYGEMM_F32, call.m, call.n);
  update.rank = call.adds_mirror ? 2 : 1;
  if (call.triangle != Triangle::both)
    update.triangle = call.triangle == Triangle::upper ? ANYGEMM_UPPER_TRIANGLE : ANYGEMM_LOWER_TRIANGLE;
  update.layout = ANYGEMM_COLUMN_MAJOR;
  update.determinism = determinism;
  update.alpha = call.alpha.real();
  const Plan plan(device, update);

  const int64_t x_offset = call.m * call.n * call.c.element_bytes;
  const int64_t y_offset = x_offset + call.m * call.c.element_bytes;
  std::vector<std::byte> packed(y_offset + call.n * call.c.element_bytes);
  for_each_column(call, [&](const std::byte* own, int64_t offset, int64_t bytes) {
    std::memcpy(&packed[offset], own, bytes);
  });
  pack_vector(call.a, call.m, &packed[x_offset]);
  pack_vector(call.b.transposed(), call.n, &packed[y_offset]);

  const Buffer buffer(device, packed.size());
  anygemm_operands operands = anygemm_operands_init();
  operands.d = buffer.span();
  operands.a = buffer.span(x_offset);
  operands.b = buffer.span(y_offset);
  anygemm_error error;
  if (anygemm_upload(device, buffer.get(), 0, packed.data(), packed.size(), &error) != ANYGEMM_OK ||
      anygemm_enqueue(device, plan.get(), &operands, &error) != ANYGEMM_OK ||
      anygemm_download(device, buffer.get(), 0, packed.data(), x_offset, &error) != ANYGEMM_OK) {
    throw Error(error.status, error.message);
  }
  const int exceptions = exceptions_of_update(call, packed.data());
  for_each_column(
      call, [&](std::byte* own, int64_t offset, int64_t bytes) { std::memcpy(own, &packed[offset], bytes); });
  return exceptions;
}

}  // namespace

Gpu::Gpu(const Settings& settings, const char* ruled_out)
    : settings_(settings),
      has_loaded_a_driver_(ruled_out != nullptr),
      is_ruled_out_(ruled_out != nullptr),
      description_(ruled_out != nullptr ? std::string("none: ") + ruled_out
                                        : "none was opened, as no call repaid it") {}

bool Gpu::may_take(Type type) const { return !is_ruled_out_ && !(is_double(type) && lacks_f64_); }

double Gpu::open() {
  const ForkGate::Pass pass(gate_);
  const std::scoped_lock lock(opening_);
  if (has_loaded_a_driver_.exchange(true)) return is_ruled_out_ ? 0 : rate_;

  anygemm_error error{};
  open_first_named(error);
  anygemm_device_info info = anygemm_device_info_init();
  anygemm_shader_facts facts = anygemm_shader_facts_init();
  if (device_ == nullptr || anygemm_describe_device(device_, &info, &error) != ANYGEMM_OK ||
      anygemm_describe_shader_facts(anygemm_device_context(device_), &facts, &error) != ANYGEMM_OK) {
    // A machine without a GPU is nothing to remark on, unless one was asked for.
    const bool was_wanted =
        settings_.min_flops || !settings_.devices.empty() || error.status != ANYGEMM_NO_DEVICE;
    rule_out(error.message, was_wanted ? Verbosity::warning : Verbosity::info);
    return 0;
  }
  if (info.kind == ANYGEMM_DEVICE_SOFTWARE && !settings_.min_flops) {
    anygemm_close_device(std::exchange(device_, nullptr));
    rule_out(std::string(info.name) + " runs on the CPU, where a BLAS is faster", Verbosity::info);
    return 0;
  }
  lacks_f64_ = (info.capabilities & ANYGEMM_HAS_F64) == 0;
  rate_ = facts.scalar_flops;
  const std::scoped_lock describing(describing_);
  description_ = std::string(info.name) + (lacks_f64_ ? ", without f64" : "");
  return rate_;
}

void Gpu::open_first_named(anygemm_error& error) {
  if (settings_.devices.empty()) try_to_open(nullptr, error);
  for (const std::string& name : settings_.devices) {
    if (try_to_open(name.c_str(), error)) break;
  }
}

// A child that inherited an open device would hang as it exits, in Mesa's handler that joins its threads.
void Gpu::before_fork() {
  if (!gate_.shut()) return;
  const std::scoped_lock lock(opening_);
  anygemm_close_device(std::exchange(device_, nullptr));
}

void Gpu::after_fork_in_parent() { gate_.open(); }

bool Gpu::is_ready() {
  const std::scoped_lock lock(opening_);
  if (device_ == nullptr && !is_ruled_out_) {
    anygemm_error error{};
    open_first_named(error);
    if (device_ == nullptr) rule_out(error.message, Verbosity::warning);
  }
  return !is_ruled_out_;
}

bool Gpu::try_to_open(const char* name, anygemm_error& error) {
  anygemm_device_options options = anygemm_device_options_init();
  options.device = name;
  options.validation = settings_.validates ? ANYGEMM_VALIDATION_REQUIRED : ANYGEMM_VALIDATION_OFF;
  options.log = relay_log;
  options.log_user = const_cast<Settings*>(&settings_);
  return anygemm_open_device(&options, &device_, &error) == ANYGEMM_OK;
}

bool Gpu::multiply(const RealGemm& gemm, uint32_t determinism) {
  const ForkGate::Pass pass(gate_);
  if (!is_ready()) return false;
  const anygemm_problem problem = problem_of(gemm, determinism);
  const anygemm_host_operands operands = operands_of(gemm);
  anygemm_error error;
  if (anygemm_multiply_host(device_, &problem, nullptr, &operands, &error) == ANYGEMM_OK) return true;
  note_failure(error.status, error.message);
  return false;
}

std::optional<int> Gpu::update(const Call& call, uint32_t determinism) {
  const ForkGate::Pass pass(gate_);
  if (call.m * call.n > kMostUpdateBytes / call.c.element_bytes || !is_ready()) return std::nullopt;
  try {
    return run_update(device_, call, determinism);
  } catch (const Error& error) {
    note_failure(error.status(), error.what());
    return std::nullopt;
  }
}

std::string Gpu::description() {
  const std::scoped_lock lock(describing_);
  return description_;
}

void Gpu::rule_out(const std::string& reason, Verbosity level) {
  if (is_ruled_out_.exchange(true)) return;
  if (level == Verbosity::warning)
    settings_.log(level, "the CPU takes all BLAS calls from here on: " + reason);
  const std::scoped_lock lock(describing_);
  description_ = rate_ != 0 ? description_ + ", until it failed" : "none: " + reason;
}

// A device that was lost once is not opened again: whatever reset it would do so again.
void Gpu::note_failure(anygemm_status status, const char* message) {
  const bool spares_device =
      status == ANYGEMM_OUT_OF_MEMORY || status == ANYGEMM_UNSUPPORTED || status == ANYGEMM_INVALID_ARGUMENT;
  if (!spares_device) {
    rule_out(message, Verbosity::warning);
  } else if (!has_warned_.exchange(true)) {
    settings_.log(Verbosity::warning,
                  std::string("the CPU took a BLAS call that the device could not: ") + message);
  }
}

}  // namespace anygemm::blas
