#include "backend/blas/next_blas.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <string_view>
#include <utility>

#include "backend/blas/arguments.h"
#include "backend/blas/host_work.h"

// The place suits a handler of either width.
using FortranHandler = void(const char* routine, const int64_t* place, size_t length);
using CblasHandler = void(int64_t place, const char* routine, const char* format, ...);

// Never defined here, where they would shadow the program's. The references make the linker export a
// program's own.
extern "C" {
#define DECLARE_HANDLERS(scheme, prefix, suffix, ...)                               \
  [[gnu::weak, gnu::visibility("default")]] FortranHandler prefix##xerbla_##suffix; \
  [[gnu::weak, gnu::visibility("default")]] CblasHandler prefix##cblas_xerbla##suffix;
FOR_EACH_NAMING(DECLARE_HANDLERS)
[[gnu::weak, gnu::visibility("default")]] extern int RowMajorStrg;
}

namespace anygemm::blas {
namespace {

constexpr int64_t kBeyond32Bits = int64_t{1} << 32U;
constexpr size_t kProbeBytes = 4096;
constexpr int kProbePlacements = 8;

struct Handlers {
  FortranHandler* fortran;
  CblasHandler* cblas;
};
#define HANDLERS(scheme, prefix, suffix, ...) {prefix##xerbla_##suffix, prefix##cblas_xerbla##suffix},
constexpr std::array<Handlers, kNamingCount> kLinkedHandlers{{FOR_EACH_NAMING(HANDLERS)}};

thread_local bool is_in_next_blas = false;

struct Unmap {
  void operator()(void* page) const { munmap(page, kProbeBytes); }
};
using Page = std::unique_ptr<void, Unmap>;

Page map_page(void* hint) {
  void* page = mmap(hint, kProbeBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return Page(page != MAP_FAILED ? page : nullptr);
}

// No call tells a BLAS's width, and a bad argument may stop the program. So it gets a GEMM that is valid
// at both widths: A has one row, two columns and a leading dimension of 2^32 + 1, and B picks the second
// column. That lies beside the first for a BLAS that reads 32 bits, and on a distant page for one that
// reads 64.
template <typename Real>
Width test_width(const ForeignGemm& gemm) {
  const DefaultArithmetic arithmetic;
  const InNextBlas inside;
  void* hint = nullptr;
  for (int placement = 0; placement < kProbePlacements; ++placement) {
    const Page far = map_page(hint);
    if (!far) break;
    void* wanted = static_cast<Real*>(far.get()) - kBeyond32Bits;
    const Page near = map_page(wanted);
    // The address space fills from the top, so there is more room further down.
    hint = static_cast<Real*>(far.get()) - (int64_t{2} << placement) * kBeyond32Bits;
    if (near.get() != wanted) continue;
    Real* a = static_cast<Real*>(near.get());
    a[1] = 32;
    static_cast<Real*>(far.get())[1] = 64;
    const std::array<Real, 2> b{0, 1};
    Real bits = 0;
    gemm.call<Real>({.m = 1,
                     .n = 1,
                     .k = 2,
                     .a = a,
                     .lda = kBeyond32Bits + 1,
                     .b = b.data(),
                     .ldb = 2,
                     .d = &bits,
                     .ldd = 1});
    if (bits == 32) return Width::lp64;
    return bits == 64 ? Width::ilp64 : Width::unknown;
  }
  return Width::unknown;
}

template <typename Function>
Function* handler(Function* linked, void* of_the_blas) {
  return linked != nullptr ? linked : reinterpret_cast<Function*>(of_the_blas);
}

}  // namespace

template <typename Real>
void ForeignGemm::call(const GemmArguments<Real>& arguments) const {
  using Integer = const int64_t*;
  using Fortran = void(const char*, const char*, Integer, Integer, Integer, const Real*, const Real*, Integer,
                       const Real*, Integer, const Real*, Real*, Integer, size_t, size_t);
  using Cblas = void(int, int, int, int64_t, int64_t, int64_t, Real, const Real*, int64_t, const Real*,
                     int64_t, Real, Real*, int64_t);
  const auto& [transposes_a, transposes_b, m, n, k, alpha, a, lda, b, ldb, d, ldd] = arguments;
  const Real beta = 0;
  if (fortran != nullptr) {
    reinterpret_cast<Fortran*>(fortran)(transposes_a ? "T" : "N", transposes_b ? "T" : "N", &m, &n, &k,
                                        &alpha, a, &lda, b, &ldb, &beta, d, &ldd, 1, 1);
  } else {
    reinterpret_cast<Cblas*>(cblas)(kColumnMajor, transposes_a ? kTransposed : kAsStored,
                                    transposes_b ? kTransposed : kAsStored, m, n, k, alpha, a, lda, b, ldb,
                                    beta, d, ldd);
  }
}

template void ForeignGemm::call(const GemmArguments<float>&) const;
template void ForeignGemm::call(const GemmArguments<double>&) const;

Width NextBlas::width() {
  Width width = known_width;
  if (width != Width::untested) return width;
  width = Width::unknown;
  if (functions.dgemm.exists()) {
    width = test_width<double>(functions.dgemm);
  } else if (functions.sgemm.exists()) {
    width = test_width<float>(functions.sgemm);
  }
  known_width = width;
  return width;
}

InNextBlas::InNextBlas() : was_(std::exchange(is_in_next_blas, true)) {}
InNextBlas::~InNextBlas() { is_in_next_blas = was_; }
bool InNextBlas::is_now() { return is_in_next_blas; }

void report_bad_argument(const char* routine, const Naming& naming, int place, const ForeignFunctions& blas) {
  constexpr std::string_view kPrefix = "cblas_";
  const Handlers& linked = kLinkedHandlers.at(naming.index);
  std::string_view name = naming.usual_name(routine);
  const bool is_cblas = name.starts_with(kPrefix);
  if (auto* report = is_cblas ? handler(linked.cblas, blas.cblas_xerbla) : nullptr) {
    // While this is set, Netlib's handlers take the number for that of a transposed Fortran call.
    if (&RowMajorStrg != nullptr) RowMajorStrg = 0;
    report(place, routine, "");
    return;
  }
  // Fortran's lists have no layout.
  const int64_t fortran_place = place - 1;
  auto* report = handler(linked.fortran, blas.xerbla);
  if (report == nullptr || fortran_place == 0) {
    std::fprintf(stderr, "anygemm: argument %d of %s is not valid, so the call did nothing\n",
                 is_cblas ? place : place - 1, routine);
    return;
  }
  // A handler may leave by longjmp, so the name is not allocated.
  constexpr size_t kFortranLength = 6;
  name = is_cblas ? name.substr(kPrefix.size()) : name.substr(0, name.size() - 1);
  std::array<char, 32> capitals{};
  std::fill_n(capitals.begin(), kFortranLength, ' ');
  std::transform(name.begin(), name.end(), capitals.begin(), [](char letter) {
    return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  });
  report(capitals.data(), &fortran_place, std::max(name.size(), kFortranLength));
}

}  // namespace anygemm::blas
