// What the device does with float arithmetic that Vulkan leaves open. Any answer is allowed, and is reported.
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <limits>

#include "host/cpu/reference/convert.h"
#include "host/ops/gemm/mma.h"
#include "host/tools/conform/checks/kernel_paths.h"
#include "host/tools/conform/session.h"
#include "host/tools/conform/suite.h"
#include "host/tools/harness/device_work.h"
#include "host/tools/harness/problems.h"
#include "host/tools/harness/tool_kernel.h"

namespace anygemm::host::conform {
namespace {

using cases::Case;

// The numbers are those of probe.comp.
enum class Operation {
  increment,
  fma,
  multiply_add,
  precise_multiply_add,
  add,
  multiply,
  from_integer,
  to_half,
  from_half
};
constexpr size_t kOperations = 9;
constexpr uint32_t kProbes = 32;  // One workgroup.

uint32_t bits_of(double value) { return std::bit_cast<uint32_t>(static_cast<float>(value)); }

// The memory of probe.comp.
class Probes {
 public:
  // Both return the place of the result.
  size_t add_bits(Operation operation, uint32_t x, uint32_t y = 0, uint32_t z = 0) {
    const auto index = static_cast<size_t>(operation);
    const size_t first = 4 * (used_.at(index)++ * kOperations + index);
    words_.at(first) = x;
    words_.at(first + 1) = y;
    words_.at(first + 2) = z;
    return first + 3;
  }
  size_t add(Operation operation, double x, double y = 0, double z = 0) {
    return add_bits(operation, bits_of(x), bits_of(y), bits_of(z));
  }

  void run(Session& session) {
    Device& device = session.device();
    const CompiledPlan compiled = device.prepare(harness::tool_kernel<uint64_t>(device, "probe", kProbes));
    session.on_device([&] {
      const Buffer buffer = harness::uploaded(device, std::as_bytes(std::span(words_)));
      device.enqueue(compiled, harness::with_arguments(buffer.address()));
      device.download(buffer, 0, std::as_writable_bytes(std::span(words_)));
    });
  }

  [[nodiscard]] uint32_t bits(size_t place) const { return words_.at(place); }
  [[nodiscard]] double value(size_t place) const { return std::bit_cast<float>(bits(place)); }

 private:
  std::array<size_t, kOperations> used_{};
  std::array<uint32_t, 4 * kOperations * kProbes> words_{};
};

// Exact results that tell the modes of rounding apart, in units of the last place beyond an even number. The
// last two are below zero.
constexpr std::array kUlps{0.25, 0.75, 0.5, 1.5, -0.25, -0.75};
using Rounded = std::array<double, kUlps.size()>;

double plus_ulps(double even, double last_place, double ulps) {
  return std::copysign(even, ulps) + ulps * last_place;
}

std::string rounding_name(const Rounded& results, double even, double last_place) {
  Rounded ulps{};
  for (size_t i = 0; i < ulps.size(); ++i) ulps.at(i) = (std::abs(results.at(i)) - even) / last_place;
  if (ulps == Rounded{0, 1, 0, 2, 0, 1}) return "nearest even";
  if (ulps == Rounded{0, 1, 1, 2, 0, 1}) return "nearest away";
  if (ulps == Rounded{0, 0, 0, 1, 0, 0}) return "to zero";
  if (ulps == Rounded{1, 1, 1, 2, 0, 0}) return "up";
  if (ulps == Rounded{0, 0, 0, 1, 1, 1}) return "down";
  return "other";
}

std::string either(double result, double first, const char* if_first, double second, const char* if_second) {
  if (result == first) return if_first;
  return result == second ? if_second : "other";
}

std::string kept_or_flushed(double result, double exact) {
  return either(result, exact, "kept", 0, "flushed");
}

// Asks for probes, and reads their results once they have run.
class ScalarProbes {
 public:
  ScalarProbes() {
    using enum Operation;
    add_fusing("fma()", fma);
    add_fusing("a * b + c", multiply_add);
    add_fusing("precise a * b + c", precise_multiply_add);

    add_subnormal("subnormal f32 operands", probes_.add_bits(multiply, 0x200, bits_of(0x1p40)), 0x1p-100);
    // Read as bits, since the CPU may have been told to flush as well.
    const size_t tiny = probes_.add(multiply, 0x1p-100, 0x1p-40);
    readers_.push_back(
        {"subnormal f32 results", [this, tiny] { return kept_or_flushed(probes_.bits(tiny), 0x200); }});
    add_subnormal("subnormal f16 to f32", probes_.add_bits(from_half, 1), 0x1p-24);
    const size_t half = probes_.add(to_half, 0x1p-20);
    readers_.push_back(
        {"f32 to subnormal f16", [this, half] { return kept_or_flushed(probes_.bits(half), 16); }});

    add_rounding("rounding of f32 sums", 1, 0x1p-23,
                 [&](double ulps) { return probes_.add(add, std::copysign(1, ulps), ulps * 0x1p-23); });
    add_rounding("rounding of i32 to f32", 0x1p26, 8, [&](double ulps) {
      return probes_.add_bits(from_integer,
                              static_cast<uint32_t>(static_cast<int32_t>(plus_ulps(0x1p26, 8, ulps))));
    });
    add_rounding(
        "rounding of f32 to f16", 1, 0x1p-10,
        [&](double ulps) { return probes_.add(to_half, plus_ulps(1, 0x1p-10, ulps)); }, true);

    const size_t invalid = probes_.add(multiply, std::numeric_limits<double>::infinity(), 0);
    readers_.push_back({"infinity * 0",
                        [this, invalid] { return std::isnan(probes_.value(invalid)) ? "NaN" : "a number"; }});
    const size_t zero = probes_.add(multiply, -1, 0);
    readers_.push_back(
        {"-1 * 0", [this, zero] { return either(probes_.bits(zero), bits_of(-0.0), "-0", 0, "+0"); }});
  }

  void run(Session& session) {
    constexpr uint32_t kAnyWord = 0x5eed1234;
    const size_t proof = probes_.add_bits(Operation::increment, kAnyWord);
    probes_.run(session);
    session.require(probes_.bits(proof) == kAnyWord + 1, "a shader that adds 1 to a word gave no result");
    if (session.failures() != 0) return;
    for (const Reader& reader : readers_) session.note_arithmetic(reader.name, reader.read());
  }

 private:
  struct Reader {
    const char* name;
    std::function<std::string()> read;
  };

  // The product is 1 + 2^-12 + 2^-26, of which f32 keeps the first two terms.
  void add_fusing(const char* name, Operation operation) {
    const size_t place = probes_.add(operation, 1 + 0x1p-13, 1 + 0x1p-13, -1 - 0x1p-12);
    readers_.push_back(
        {name, [this, place] { return either(probes_.value(place), 0x1p-26, "fused", 0, "not fused"); }});
  }

  void add_subnormal(const char* name, size_t place, double exact) {
    readers_.push_back({name, [this, place, exact] { return kept_or_flushed(probes_.value(place), exact); }});
  }

  void add_rounding(const char* name, double even, double last_place,
                    const std::function<size_t(double)>& ask, bool is_half = false) {
    std::array<size_t, kUlps.size()> places{};
    for (size_t i = 0; i < places.size(); ++i) places.at(i) = ask(kUlps.at(i));
    readers_.push_back({name, [=, this] {
                          Rounded results{};
                          for (size_t i = 0; i < places.size(); ++i) {
                            results.at(i) = is_half
                                                ? f16_value(static_cast<uint16_t>(probes_.bits(places.at(i))))
                                                : probes_.value(places.at(i));
                          }
                          return rounding_name(results, even, last_place);
                        }});
  }

  Probes probes_;
  std::vector<Reader> readers_;
};

// A matrix unit is probed through a kernel. Each row of A is one question, in the first few places along k,
// and B is the same in every column.
constexpr uint64_t kSmallTermsRow = kUlps.size();
constexpr uint64_t kSubnormalRow = kSmallTermsRow + 1;
constexpr uint64_t kSubnormalK = 7;
constexpr double kSmallFactor = 0x1p-12;

double least_subnormal(Type type) { return format_of(type).least_subnormal(); }
double large_factor(Type type) { return type == Type::f16 ? 0x1p10 : 0x1p100; }

void fill_questions(Case& test_case) {
  const Type type = test_case.problem().a.type;
  test_case.fill(Operand::a, [=](uint64_t row, uint64_t k_index) {
    if (row < kUlps.size() && k_index == 0) return std::copysign(1, kUlps.at(row));
    if (row < kUlps.size() && k_index == 1) return kUlps.at(row) * 0x1p-23 / kSmallFactor;
    // 1, and then four quarters of its last place.
    if (row == kSmallTermsRow && k_index <= 4) return k_index == 0 ? 1 : 0x1p-25 / kSmallFactor;
    return row == kSubnormalRow && k_index == kSubnormalK ? least_subnormal(type) : 0;
  });
  test_case.fill(Operand::b, [=](uint64_t k_index, uint64_t /*column*/) {
    if (k_index == kSubnormalK) return large_factor(type);
    return k_index == 0 ? 1 : kSmallFactor;
  });
}

std::string error_text(const Judged& one) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.1e", one.output.verdict(one.test_case).check.relative_rms_error);
  return text.data();
}

constexpr const char* kErrorName = "error at k = 4096";

void probe_matrix_unit(Session& session, const TestGemms& gemms) {
  const Type type = gemms.at(0).problem.a.type;
  const std::string prefix = std::string(info(type).name) + " unit: ";
  // Its answers are not judged: a matrix unit may flush what the reference keeps.
  const Case questions = gemms[0].make_case();
  cases::Output output;
  session.on_device(
      [&] { output = cases::ResidentCase(session.device(), questions).run_guarded(gemms[0].planning); });
  const auto answer = [&](uint64_t row) { return questions.result(output.bytes, row, 0); };
  Rounded results{};
  for (size_t row = 0; row < results.size(); ++row) results.at(row) = answer(row);
  session.note_arithmetic(prefix + "rounding", rounding_name(results, 1, 0x1p-23));
  session.note_arithmetic(prefix + "small terms",
                          either(answer(kSmallTermsRow), 1 + 0x1p-23, "add up", 1, "lost"));
  session.note_arithmetic(prefix + "subnormal operands",
                          kept_or_flushed(answer(kSubnormalRow), least_subnormal(type) * large_factor(type)));
  session.note_arithmetic(prefix + kErrorName, error_text(session.run({gemms.at(1)}).at(0)));
}

TestGemm long_sums(Type type, const Kernel& kernel) {
  return {.problem = cases::dense_problem(32, 16, 4096, type), .planning = cases::forcing(kernel)};
}

Check probe_of(const std::string& name, const TestGemms& gemms, const Runner& run) {
  return {.id = "arithmetic/" + name,
          .group = "arithmetic",
          .level = Level::quick,
          .gemms = [gemms](const DeviceFacts& /*facts*/) { return gemms; },
          .run = run};
}

}  // namespace

void add_arithmetic_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  suite.push_back(probe_of("scalar", {},
                           [](Session& session, const TestGemms& /*none*/) { ScalarProbes().run(session); }));

  // The same data as the f16 matrix unit's, to compare that with.
  const Problem plain = cases::dense_problem(32, 16, 8, Type::f16);
  suite.push_back(probe_of("chain", {long_sums(Type::f16, cases::small_kernel(Family::scalar, plain, facts))},
                           [](Session& session, const TestGemms& gemms) {
                             session.note_arithmetic(std::string("f32 chain: ") + kErrorName,
                                                     error_text(session.run(gemms).at(0)));
                           }));

  for (const MmaType type : {MmaType::f16, MmaType::bf16}) {
    const Problem problem = cases::dense_problem(32, 16, 8, element_type(type));
    // One subgroup along k, so that the matrix unit does all the adding.
    const Kernel kernel{.family = Family::matrix,
                        .mma_type = type,
                        .mma_shape = main_mma_shape(facts, type).value_or(Extent{}),
                        .grid = {2, 1, 1},
                        .fragments = {1, 1, 2}};
    const TestGemm questions{.problem = problem, .planning = cases::forcing(kernel), .fill = fill_questions};
    suite.push_back(
        probe_of(family_and_type(kernel), {questions, long_sums(problem.a.type, kernel)}, probe_matrix_unit));
    suite.back().skip = why_ineligible(kernel, problem, facts);
  }
}

}  // namespace anygemm::host::conform
