#include "backend/blas/routine.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <optional>
#include <string>

#include "backend/blas/host_work.h"
#include "backend/blas/inspection.h"
#include "backend/blas/linker/binding.h"
#include "backend/blas/lowering.h"
#include "backend/blas/session.h"

namespace anygemm::blas {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <typename Task>
double seconds_of(const Task& task) {
  const auto start = std::chrono::steady_clock::now();
  task();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// A BLAS call is no cancellation point, but our waits and reads are. Cancelling a thread in one would unwind
// our frames with the program's copy of the unwinder, which aborts.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_); }
  ~Uncancellable() { pthread_setcancelstate(saved_, nullptr); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;

 private:
  int saved_ = PTHREAD_CANCEL_ENABLE;
};

// What the settings make of a valid call.
struct Policy {
  Policy(const Session& session, const Call& call, const NextBlas& next)
      : determinism(session.settings.determinism) {
    if (determinism == ANYGEMM_DETERMINISM_PORTABLE && is_double(call.type))
      determinism = ANYGEMM_DETERMINISM_RUN;
    may_forward = determinism != ANYGEMM_DETERMINISM_PORTABLE && next.functions.routine != nullptr;
    // A matrix that is used once takes longer to cross a bus than the CPU takes to read it.
    if (session.gpu.may_take(call.type))
      least_flops =
          session.settings.min_flops.value_or(call.form == Form::matrices ? kLeastDeviceFlops : kInfinity);
  }

  uint32_t determinism;
  bool may_forward = false;
  double least_flops = kInfinity;  // No call with fewer operations is for the device.
};

// One valid call on its way to a device or a CPU.
class Job {
 public:
  Job(Session& session, const NextBlas& next, const Request& request)
      : session_(session),
        gpu_(session.gpu),
        next_(next),
        request_(request),
        call_(request.largest),
        determinism_(policy().determinism) {}

  Outcome run() {
    if (!multiplies()) {
      if (policy().may_forward && policy().least_flops != 0) return on_cpu();
      lower_with({});
      return Outcome::no_multiplication;
    }
    if (request_.mean_flops() < policy().least_flops) return on_cpu();
    if (session_.settings.min_flops) return open() ? on_device() : on_cpu();
    return by_the_rule(work_of(call_, request_.flops, request_.gemm_count));
  }

 private:
  // It changes as the device is opened or lost.
  [[nodiscard]] Policy policy() const { return {session_, call_, next_}; }
  [[nodiscard]] bool is_portable() const { return determinism_ == ANYGEMM_DETERMINISM_PORTABLE; }
  [[nodiscard]] Delivery delivery() const { return is_portable() ? Delivery::portable : Delivery::plain; }

  [[nodiscard]] bool multiplies() const {
    bool any = call_.multiplies();
    if (!any) request_.for_each_part([&](const Call& part) { any = any || part.multiplies(); });
    return any;
  }

  template <typename Task>
  auto with_rule(const Task& task) {
    const std::scoped_lock lock(session_.rule_mutex);
    return task(session_.rule);
  }

  Outcome by_the_rule(const Work& work) {
    try {
      while (const int64_t side = with_rule([&](PlacementRule& rule) { return rule.side_to_probe(work); })) {
        const double seconds = is_double(call_.type) ? probe<double>(side) : probe<float>(side);
        with_rule([&](PlacementRule& rule) { rule.probed(work, side, seconds); });
      }
    } catch (const std::bad_alloc&) {
      return on_cpu();
    }
    const Choice choice = with_rule([&](PlacementRule& rule) { return rule.choose(work); });
    Outcome outcome{};
    Timing timing;
    timing.total = seconds_of([&] {
      if (choice.placement == Placement::open_first) {
        open();
      } else if (choice.placement == Placement::device) {
        timing.device = seconds_of([&] { outcome = on_device(); });
      } else {
        [[maybe_unused]] const std::future<void> preparation = prepare(choice.placement, timing.device);
        timing.cpu = seconds_of([&] { outcome = on_cpu(); });
      }
    });
    with_rule([&](PlacementRule& rule) { rule.finished(work, choice, timing); });
    return choice.placement == Placement::open_first ? run() : outcome;
  }

  // The thread ends with the call, so none of ours is inside a driver when the program exits.
  std::future<void> prepare(Placement placement, double& seconds) {
    if (placement == Placement::cpu) return {};
    const auto task = [this, placement] {
      if (placement == Placement::cpu_while_opening) {
        open();
        return;
      }
      const auto warm_up = [this](const RealGemm& gemm) {
        gpu_.multiply(gemm, determinism_);
        return 0;
      };
      request_.for_each_part([&](const Call& part) {
        if (part.multiplies()) lower(part, warm_up, Delivery::none);
      });
    };
    try {
      return std::async(std::launch::async, [task, &seconds] { seconds = seconds_of(task); });
    } catch (const std::system_error&) {
      return {};
    }
  }

  template <typename Real>
  double probe(int64_t side) {
    Scratch scratch;
    Real* data = scratch.get<Real>(2 * side * side);
    std::fill_n(data, 2 * side * side, Real{1});
    const RealGemm gemm{.type = is_double(call_.type) ? ANYGEMM_F64 : ANYGEMM_F32,
                        .m = side,
                        .n = side,
                        .k = side,
                        .a = {data, side},
                        .b = {data, side},
                        .d = {data + side * side, side}};
    return seconds_of([&] { multiply_on_cpu(gemm); });
  }

  bool open() {
    const double rate = gpu_.open();
    if (rate != 0) with_rule([&](PlacementRule& rule) { rule.opened(rate); });
    return gpu_.may_take(call_.type);
  }

  // A call that the device fails in is finished on the CPU, and counts as the CPU's.
  Outcome on_device() {
    Outcome outcome = Outcome::device;
    try {
      if (const auto exceptions =
              call_.form == Form::rank_update ? gpu_.update(call_, determinism_) : std::nullopt) {
        arithmetic_.pass_on(*exceptions);
        return outcome;
      }
      const auto multiply = [&](const RealGemm& gemm) {
        std::optional<int> exceptions = multiply_on_device(gemm);
        if (!exceptions) {
          outcome = multiply_on_cpu(gemm);
          exceptions = inspect(gemm).exceptions;
        }
        may_have_written_ = true;
        return *exceptions;
      };
      lower_with(multiply);
    } catch (const std::bad_alloc&) {
      if (may_have_written_) throw;
      return on_cpu();
    }
    return outcome;
  }

  // Returns the floating-point exceptions, or nothing if the CPU must do the GEMM again. At `batch` the
  // device's bits must stand, and at `portable` it flushes nothing.
  std::optional<int> multiply_on_device(const RealGemm& gemm) {
    if (!gpu_.multiply(gemm, determinism_)) return std::nullopt;
    const Findings findings = inspect(gemm);
    if (findings.needs_subnormals && determinism_ == ANYGEMM_DETERMINISM_RUN) return std::nullopt;
    return findings.exceptions;
  }

  Outcome on_cpu() {
    Outcome outcome = Outcome::next_blas;
    if (policy().may_forward) {
      const InNextBlas inside;
      arithmetic_.outside([this] { request_.raw->forward(next_.functions.routine); });
    } else {
      lower_with([&](const RealGemm& gemm) {
        outcome = multiply_on_cpu(gemm);
        return inspect(gemm).exceptions;
      });
    }
    return outcome;
  }

  Outcome multiply_on_cpu(const RealGemm& gemm) const {
    if (!is_portable() && !InNextBlas::is_now()) {
      const InNextBlas inside;
      if (multiply_with_next_blas(gemm, next_.functions)) return Outcome::next_blas;
    }
    multiply_with_own_code(gemm);
    return Outcome::own_cpu;
  }

  void lower_with(const Multiplier& multiply) {
    request_.for_each_part([&](const Call& part) {
      arithmetic_.pass_on(lower(part, multiply, delivery()));
      if (!part.is_empty()) may_have_written_ = true;
    });
  }

  DefaultArithmetic arithmetic_;
  Session& session_;
  Gpu& gpu_;
  const NextBlas& next_;
  const Request& request_;
  const Call& call_;  // The largest part.
  uint32_t determinism_;
  bool may_have_written_ = false;
};

void report_lapses(Session& session, const Call& call, Outcome outcome) {
  const uint32_t asked = session.settings.determinism;
  if (asked == ANYGEMM_DETERMINISM_PORTABLE && is_double(call.type)) {
    session.report_lapse(Lapse::no_portable_form);
  } else if (asked == ANYGEMM_DETERMINISM_BATCH &&
             (outcome == Outcome::next_blas || outcome == Outcome::own_cpu)) {
    session.report_lapse(Lapse::no_device);
  }
}

// The part of a call that is left to other code: the next BLAS, or a handler for bad arguments. Either may
// leave by longjmp or by an exception, which our own copy of the unwinder cannot clean up after.
struct Remainder {
  const ForeignFunctions* blas = nullptr;  // Null if the call is complete.
  int bad_argument = 0;
};

Remainder serve_unless_refused(Routine& routine, const Destination& to, const RawCall& raw) {
  const ForeignFunctions& blas = to.next.functions;
  if (InNextBlas::is_now() && blas.routine != nullptr) return {&blas};
  Session& session = Session::current();
  if (session.settings.verbosity == Verbosity::info) to.next.was_called = true;

  // The low halves of the integers suffice to pass a call on, so the width is tested only before we take one.
  Width width = routine.naming.is_wide() ? Width::ilp64 : Width::untested;
  if (width == Width::untested && raw.has_integer_arrays()) width = to.next.width();
  Request request(raw, width);
  const Call& call = request.largest;
  const Policy before(session, call, to.next);
  const bool is_passed_on = before.may_forward && request.flops < before.least_flops;
  if (width == Width::untested && request.bad_argument == 0 && !is_passed_on) {
    width = to.next.width();
    if (width == Width::ilp64) request = Request(raw, width);
  }
  // The next BLAS may accept what the reference refuses, so it is the one to judge.
  if (request.bad_argument != 0 || (width == Width::unknown && blas.routine != nullptr)) {
    session.count(routine, request.bad_argument != 0 ? Outcome::refused : Outcome::next_blas);
    if (blas.routine != nullptr) session.report_lapse(Lapse::not_understood);
    return {&blas, request.bad_argument};
  }

  const Outcome outcome = Job(session, to.next, request).run();
  session.count(routine, outcome);
  report_lapses(session, call, outcome);
  // Calls can be counted only here, and one that misses the device at `batch` must be reported first.
  const Policy after(session, call, to.next);
  if (to.thunk != nullptr && after.may_forward && after.least_flops != 0 && outcome == Outcome::next_blas &&
      session.settings.verbosity != Verbosity::info && to.thunk->shortcut_below != after.least_flops) {
    to.thunk->function = blas.routine;
    to.thunk->shortcut_below = after.least_flops;
  }
  return {};
}

}  // namespace

void serve(Routine& routine, Thunk* thunk, const void* return_address, const RawCall& raw) {
  Remainder rest;
  try {
    const Uncancellable uncancellable;
    rest = serve_unless_refused(
        routine, thunk != nullptr ? destination_of(routine, *thunk) : destination_of(routine, return_address),
        raw);
  } catch (const std::exception& error) {
    // The BLAS has no way to report this, and returning would pass a wrong C for a right one.
    std::fprintf(stderr, "anygemm: %s cannot be completed: %s\n", routine.name, error.what());
    std::abort();
  }
  if (rest.blas == nullptr) return;
  if (rest.blas->routine != nullptr) {
    raw.forward(rest.blas->routine);
  } else {
    report_bad_argument(routine.name, routine.naming, rest.bad_argument, *rest.blas);
  }
}

}  // namespace anygemm::blas
