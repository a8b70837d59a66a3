// Checks the CPU's portable code against the committed hashes, at each vector width and in hostile modes.
// With --widest, it takes only the width that programs get.
#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <exception>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "host/core/hash.h"
#include "host/cpu/portable/attention.h"
#include "host/cpu/portable/cases.h"
#include "host/cpu/portable/gemm.h"
#include "host/cpu/portable/operation_cases.h"
#include "host/cpu/portable/rows.h"
#include "host/cpu/portable/sums.h"
#include "tests/portable/hostile_modes.h"

namespace anygemm::test {
namespace {

using host::CaseLine;
using host::Operand;
using host::VectorWidth;

// In the order of RowFunction.
constexpr std::array<std::string_view, 11> kFunctions{"exp",     "sigmoid",    "tanh",           "silu",
                                                      "gelu",    "gelu-tanh",  "rms-norm",       "layer-norm",
                                                      "softmax", "gelu-slope", "gelu-tanh-slope"};

template <typename Number>
std::vector<Number> drawn(const CaseLine& line, std::string_view key, uint64_t length) {
  std::vector<Number> x;
  if (!line.has(key)) return x;
  for (const uint32_t bits : line.draw(key, host::Type::f32, line.count("shape", 0), length))
    x.push_back(line.has("thirds") ? Number{std::bit_cast<float>(bits)} / 3 : std::bit_cast<float>(bits));
  return x;
}

class Checker {
 public:
  explicit Checker(VectorWidth width) : width_(width) {}

  void check_gemm(const host::PortableCase& test_case) {
    std::vector<std::byte> d = test_case.bytes(Operand::d);
    const host::CpuOptions options{static_cast<uint32_t>(1 + checked_ % 3), width_, true};
    run(test_case.name, [&] { portable_gemm(test_case.problem, test_case.host_operands(d), options); });
    expect(test_case.name, output_hash(test_case.problem, d), test_case.expected_hash);
  }

  // Leaves out the operations that only a device has.
  void check_operation(const CaseLine& line) {
    const std::string_view name = line.part("op", 0);
    if (name == "attention") return check_attention(line);
    if (line.has("thirds")) return check_sums<double>(line, host::Type::f64);
    if (name == "ordered-sum") return check_sums<float>(line, host::Type::f32);
    if (const auto index = static_cast<size_t>(std::ranges::find(kFunctions, name) - kFunctions.begin());
        index < kFunctions.size())
      check_rows(line, static_cast<host::RowFunction>(index));
  }

  [[nodiscard]] bool report() const {
    std::cout << width_name(width_) << ": " << checked_ << " hashes checked, " << faults_ << " faults\n";
    return checked_ > 0 && faults_ == 0;
  }

 private:
  void check_attention(const CaseLine& line) {
    auto bytes = host::attention_operands_of(line);
    host::Operands operands;
    for (size_t i = 0; i < bytes.size(); ++i)
      operands[static_cast<Operand>(i)] = {std::bit_cast<uintptr_t>(bytes.at(i).data()), bytes.at(i).size()};
    const host::Attention attention = host::attention_of(line);
    run(line.name, [&] { host::portable_attention(attention, operands); });
    expect(line.name, host::checksum(bytes.at(static_cast<size_t>(Operand::d))), line.hash);
  }

  void check_rows(const CaseLine& line, host::RowFunction function) {
    const host::RowProblem problem{function, line.count("shape", 0), line.count("shape", 1),
                                   line.scalar("epsilon")};
    std::vector<float> x = drawn<float>(line, "x", problem.columns);
    run(line.name, [&] { host::portable_rows(problem, x.data(), x.data(), width_); });
    expect(line.name, host::checksum(std::as_bytes(std::span(x))), line.hash);
  }

  template <typename Number>
  void check_sums(const CaseLine& line, host::Type type) {
    const host::SumProblem problem{type, line.count("shape", 0), line.count("shape", 1),
                                   line.count("shape", 2)};
    const auto x = drawn<Number>(line, "x", problem.length * problem.inner);
    const auto y = drawn<Number>(line, "y", problem.length * problem.inner);
    std::vector<double> sums(problem.outer * problem.inner);
    run(line.name,
        [&] { host::portable_sums(problem, x.data(), y.empty() ? nullptr : y.data(), sums.data(), width_); });
    expect(line.name, host::checksum(std::as_bytes(std::span(sums))), line.hash);
  }

  void run(const std::string& name, const std::function<void()>& work) {
    constexpr std::array kRoundings{FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    const HostileModes modes(kRoundings.at(checked_ % kRoundings.size()));
    const uint64_t before = HostileModes::state();
    work();
    if (HostileModes::state() != before) fault(name, "the floating-point modes or flags changed");
  }

  void expect(const std::string& name, uint64_t hash, uint64_t expected) {
    ++checked_;
    if (hash != expected) fault(name, "not the committed hash");
  }

  void fault(const std::string& name, const char* what) {
    ++faults_;
    std::cout << width_name(width_) << ": " << name << ": " << what << '\n';
  }

  VectorWidth width_;
  size_t checked_ = 0;
  size_t faults_ = 0;
};

bool check_all(bool only_widest) {
  std::vector<Checker> checkers;
  for (const VectorWidth width : host::kVectorWidths) {
    if (cpu_has(width) && !only_widest) checkers.emplace_back(width);
  }
  if (only_widest) checkers.emplace_back(VectorWidth::widest);
  for (const std::string& name : host::portable_case_names()) {
    const host::PortableCase test_case = host::portable_case(name);
    for (Checker& checker : checkers) checker.check_gemm(test_case);
  }
  bool passed = true;
  for (Checker& checker : checkers) {
    for (const CaseLine& line : host::operation_cases()) checker.check_operation(line);
    for (const CaseLine& line : host::training_cases()) checker.check_operation(line);
    passed = checker.report() && passed;
  }
  return passed;
}

}  // namespace
}  // namespace anygemm::test

int main(int argc, char** argv) {
  if (argc > 2 || (argc == 2 && argv[1] != std::string_view("--widest"))) {
    std::cerr << "usage: anygemm-cpu-hashes [--widest]\n";
    return 2;
  }
  try {
    return anygemm::test::check_all(argc == 2) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
