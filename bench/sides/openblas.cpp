// OpenBLAS as a side of the benchmark on the CPU.
#include <algorithm>
#include <climits>
#include <stdexcept>
#include <string>

#include "bench/sides/cpu_side.h"
#include "bench/sides/peers.h"
#include "host/cpu/reference/stored.h"
#include "host/tools/telemetry/shared_library.h"

namespace anygemm::bench {
namespace {

using host::Operand;

constexpr int kRowMajor = 101;
constexpr int kColumnMajor = 102;
constexpr int kAsStored = 111;
constexpr int kTransposed = 112;

using Sgemm = void(int order, int a_form, int b_form, int m, int n, int k, float alpha, const float* a,
                   int lda, const float* b, int ldb, float beta, float* c, int ldc);
using Sgemv = void(int order, int a_form, int rows, int columns, float alpha, const float* a, int lda,
                   const float* x, int x_stride, float beta, float* y, int y_stride);

int order_of(const host::MatrixDesc& matrix) {
  return matrix.layout == host::Layout::row_major ? kRowMajor : kColumnMajor;
}

int as_int(uint64_t value) { return static_cast<int>(value); }

class OpenBlas final : public Peer {
 public:
  explicit OpenBlas(uint32_t threads) {
    library_.function<void(int)>("openblas_set_num_threads")(static_cast<int>(threads));
    if (version().find("USE64BITINT") != std::string::npos)
      throw std::runtime_error("it takes 64-bit integers");
    const int granted = library_.function<int()>("openblas_get_num_threads")();
    if (granted != static_cast<int>(threads)) {
      throw std::runtime_error("it runs on " + std::to_string(granted) + " threads, not " +
                               std::to_string(threads));
    }
  }

  [[nodiscard]] std::string version() const override {
    return library_.function<const char*()>("openblas_get_config")();
  }

  std::unique_ptr<Contender> load(const CaseData& data) override {
    if (data.subject.gemm() == nullptr) throw std::runtime_error("it has no attention");
    const host::Problem problem = problem_of(*data.subject.gemm());
    const auto is_f32 = [](const host::MatrixDesc& matrix) { return matrix.type == host::Type::f32; };
    if (!is_f32(problem.a) || !is_f32(problem.b) || !is_f32(problem.d) || problem.routing.experts != 0) {
      throw std::runtime_error("it takes only f32, without experts");
    }
    if (std::max({problem.m, problem.n, problem.a.leading_dimension, problem.b.leading_dimension}) >
        INT_MAX) {
      throw std::runtime_error("a size does not fit its integers");
    }
    return std::make_unique<CpuContender>(data, host::Narrowing{},
                                          [this, problem](const host::Operands& operands) {
                                            for (uint64_t batch = 0; batch < problem.batch_count[0]; ++batch)
                                              multiply(problem, operands, batch);
                                          });
  }

 private:
  void multiply(const host::Problem& problem, const host::Operands& operands, uint64_t batch) const {
    const auto at = [&](Operand operand) {
      return reinterpret_cast<float*>(host::element_at(problem, operands, operand, {batch, 0}, 0, 0));
    };
    const int lda = as_int(problem.a.leading_dimension);
    if (problem.n == 1) {
      sgemv_(order_of(problem.a), kAsStored, as_int(problem.m), as_int(problem.k), 1, at(Operand::a), lda,
             at(Operand::b), as_int(host::view_of(problem, Operand::b).row_stride), 0, at(Operand::d), 1);
      return;
    }
    const auto form = [&](const host::MatrixDesc& input) {
      return input.layout == problem.d.layout ? kAsStored : kTransposed;
    };
    sgemm_(order_of(problem.d), form(problem.a), form(problem.b), as_int(problem.m), as_int(problem.n),
           as_int(problem.k), 1, at(Operand::a), lda, at(Operand::b), as_int(problem.b.leading_dimension), 0,
           at(Operand::d), as_int(problem.d.leading_dimension));
  }

  host::SharedLibrary library_{{"libopenblas.so.0", "libopenblas.dll", "libopenblas.dylib"}};
  Sgemm* sgemm_ = library_.function<Sgemm>("cblas_sgemm");
  Sgemv* sgemv_ = library_.function<Sgemv>("cblas_sgemv");
};

}  // namespace

std::unique_ptr<Peer> open_openblas(uint32_t threads) { return std::make_unique<OpenBlas>(threads); }

}  // namespace anygemm::bench
