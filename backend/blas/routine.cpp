#include "backend/blas/routine.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <utility>

#include "backend/blas/host_work.h"
#include "backend/blas/lowering.h"
#include "backend/blas/session.h"

namespace anygemm::blas {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The reference CBLAS calls the Fortran routines, and so comes back to us. Such a call has been routed
// already.
thread_local bool is_in_next_blas = false;

class InNextBlas {
 public:
  InNextBlas() : was_(std::exchange(is_in_next_blas, true)) {}
  ~InNextBlas() { is_in_next_blas = was_; }
  InNextBlas(const InNextBlas&) = delete;
  InNextBlas& operator=(const InNextBlas&) = delete;

 private:
  bool was_;
};

template <typename Task>
double seconds_of(const Task& task) {
  const auto start = std::chrono::steady_clock::now();
  task();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// One valid call on its way to a device or a CPU.
class Job {
 public:
  Job(Session& session, Routine& routine, const Call& call, const Forwarder& forward)
      : session_(session), gpu_(session.gpu), call_(call), forward_(forward) {
    determinism_ = session.settings.determinism;
    if (determinism_ == ANYGEMM_DETERMINISM_PORTABLE && is_double(call.type))
      determinism_ = ANYGEMM_DETERMINISM_RUN;
    if (!is_portable()) next_ = routine.next.find();
  }

  [[nodiscard]] bool has_next() const { return next_ != nullptr; }

  // No call with fewer operations is for the device.
  [[nodiscard]] double least_flops() const {
    if (!gpu_.may_take(call_.type)) return kInfinity;
    // A matrix that is used once takes longer to cross a bus than the CPU takes to read it.
    return session_.settings.min_flops.value_or(call_.form == Form::matrices ? kLeastDeviceFlops : kInfinity);
  }

  Outcome run(double flops) {
    if (!call_.multiplies()) {
      if (has_next() && least_flops() != 0) return on_cpu();
      lower_with({});
      return Outcome::no_product;
    }
    if (flops < least_flops()) return on_cpu();
    if (session_.settings.min_flops) return open() ? on_device() : on_cpu();
    return by_the_rule(work_of(call_, flops));
  }

 private:
  [[nodiscard]] bool is_portable() const { return determinism_ == ANYGEMM_DETERMINISM_PORTABLE; }
  [[nodiscard]] Delivery delivery() const { return is_portable() ? Delivery::portable : Delivery::plain; }

  template <typename Task>
  auto with_router(const Task& task) {
    const std::scoped_lock lock(session_.routing);
    return task(session_.router);
  }

  Outcome by_the_rule(const Work& work) {
    try {
      while (const int64_t side = with_router([&](Router& router) { return router.side_to_probe(work); })) {
        const double seconds = is_double(call_.type) ? probe<double>(side) : probe<float>(side);
        with_router([&](Router& router) { router.probed(work, side, seconds); });
      }
    } catch (const std::bad_alloc&) {
      return on_cpu();
    }
    const Choice choice = with_router([&](Router& router) { return router.choose(work); });
    Outcome outcome{};
    Timing timing;
    timing.total = seconds_of([&] {
      if (choice.route == Route::open_first) {
        open();
      } else if (choice.route == Route::device) {
        timing.device = seconds_of([&] { outcome = on_device(); });
      } else {
        [[maybe_unused]] const std::future<void> preparation = prepare(choice.route, timing.device);
        timing.cpu = seconds_of([&] { outcome = on_cpu(); });
      }
    });
    with_router([&](Router& router) { router.finished(work, choice, timing); });
    return choice.route == Route::open_first ? run(work.flops) : outcome;
  }

  // The thread ends with the call, so none of ours is inside a driver when the program exits.
  std::future<void> prepare(Route route, double& seconds) {
    if (route == Route::cpu) return {};
    const auto task = [this, route] {
      if (route == Route::cpu_while_opening) {
        open();
        return;
      }
      const DefaultArithmetic arithmetic;
      lower(
          call_, [this](const Product& product) { gpu_.multiply(product, determinism_); }, Delivery::none);
    };
    try {
      return std::async(std::launch::async, [task, &seconds] { seconds = seconds_of(task); });
    } catch (const std::system_error&) {
      return {};
    }
  }

  template <typename Real>
  double probe(int64_t side) {
    const DefaultArithmetic arithmetic;
    Scratch scratch;
    Real* data = scratch.get<Real>(2 * side * side);
    std::fill_n(data, 2 * side * side, Real{1});
    const Product product{.type = is_double(call_.type) ? ANYGEMM_F64 : ANYGEMM_F32,
                          .m = side,
                          .n = side,
                          .k = side,
                          .a = {data, side},
                          .b = {data, side},
                          .d = {data + side * side, side}};
    return seconds_of([&] { multiply_on_cpu(product); });
  }

  bool open() {
    const DefaultArithmetic arithmetic;
    const double rate = gpu_.open();
    if (rate != 0) with_router([&](Router& router) { router.opened(rate); });
    return gpu_.may_take(call_.type);
  }

  // A call that the device fails in is finished on the CPU, and counts as the CPU's.
  Outcome on_device() {
    Outcome outcome = Outcome::device;
    bool may_have_written = false;
    try {
      const DefaultArithmetic arithmetic;
      if (call_.form == Form::rank_update && gpu_.update(call_, determinism_)) return outcome;
      const auto multiply = [&](const Product& product) {
        if (!gpu_.multiply(product, determinism_)) outcome = multiply_on_cpu(product);
        may_have_written = true;
      };
      lower(call_, multiply, delivery());
    } catch (const std::bad_alloc&) {
      if (may_have_written) throw;
      return on_cpu();
    }
    return outcome;
  }

  Outcome on_cpu() {
    Outcome outcome = Outcome::next_blas;
    if (has_next()) {
      const InNextBlas inside;
      forward_(next_);
    } else {
      lower_with([&](const Product& product) { outcome = multiply_on_cpu(product); });
    }
    return outcome;
  }

  Outcome multiply_on_cpu(const Product& product) const {
    if (!is_portable() && !is_in_next_blas) {
      const InNextBlas inside;
      if (multiply_with_next_blas(product)) return Outcome::next_blas;
    }
    multiply_with_own_code(product);
    return Outcome::own_cpu;
  }

  void lower_with(const Multiplier& multiply) const {
    const DefaultArithmetic arithmetic;
    lower(call_, multiply, delivery());
  }

  Session& session_;
  Gpu& gpu_;
  const Call& call_;
  const Forwarder& forward_;
  uint32_t determinism_;
  void* next_ = nullptr;
};

// Unless every call is ours, the next BLAS reports it, as it does the small ones that take the shortcut.
void refuse(Session& session, Routine& routine, const Call& call, const Forwarder& forward) {
  session.count(routine, Outcome::refused);
  const Settings& settings = session.settings;
  const bool is_ours = settings.min_flops == 0.0 || settings.determinism == ANYGEMM_DETERMINISM_PORTABLE;
  if (void* next = is_ours ? nullptr : routine.next.find()) {
    forward(next);
  } else {
    report_bad_argument(routine.next.name, call.bad_argument);
  }
}

}  // namespace

void serve(Routine& routine, double flops, const Call& call, const Forwarder& forward) {
  if (void* next = is_in_next_blas ? routine.next.find() : nullptr) {
    forward(next);
    return;
  }
  Session& session = Session::current();
  if (call.bad_argument != 0) {
    refuse(session, routine, call, forward);
    return;
  }
  try {
    Job job(session, routine, call, forward);
    session.count(routine, job.run(flops));
    // Calls can be counted only here.
    if (job.has_next() && job.least_flops() != 0 && session.settings.verbosity != Verbosity::info &&
        routine.shortcut_below != job.least_flops()) {
      routine.shortcut_below = job.least_flops();
    }
  } catch (const std::exception& error) {
    // The BLAS has no way to report this, and returning would pass a wrong C for a right one.
    std::fprintf(stderr, "anygemm: %s cannot be completed: %s\n", routine.next.name, error.what());
    std::abort();
  }
}

}  // namespace anygemm::blas
