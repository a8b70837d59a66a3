// anygemm-blas-bench: SGEMM from host to host, through a BLAS and through libanygemm_blas.so in front of it.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/method/stopwatch.h"
#include "host/tools/telemetry/shared_library.h"

namespace {

using anygemm::host::SharedLibrary;

constexpr const char* kUsage =
    "usage: anygemm-blas-bench [--blas LIBRARY] [--least SIDE] [--most SIDE] [--seconds SECONDS]\n"
    "Times square SGEMMs on a BLAS (libopenblas.so.0), and on libanygemm_blas.so in front of it, at\n"
    "sides from 16 to 8192. Each is given 2 seconds, and at least 7 turns, at each side.\n";
constexpr int kColumnMajor = 102;
constexpr int kAsStored = 111;
constexpr int kMostSide = 32768;
constexpr size_t kLeastTurns = 7;
// Long enough for the clock, and short enough that a disturbance falls on both alike.
constexpr double kTurnSeconds = 1e-3;

using Sgemm = void(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*,
                   int);

struct SweepOptions {
  std::string blas = "libopenblas.so.0";
  int least = 16;
  int most = 8192;
  double seconds = 2;
};

SweepOptions read_options(const std::vector<std::string>& words) {
  SweepOptions options;
  for (size_t i = 0; i < words.size(); i += 2) {
    const std::string& flag = words[i];
    const std::string value = i + 1 < words.size() ? words[i + 1] : "";
    const auto number = [&](double least) {
      char* end = nullptr;
      const double result = std::strtod(value.c_str(), &end);
      if (*end == '\0' && result >= least && result <= kMostSide) return result;
      throw std::invalid_argument(
          std::string(flag).append(" is '").append(value).append("', which is not a number in its range"));
    };
    if (flag == "--blas" && !value.empty()) {
      options.blas = value;
    } else if (flag == "--least" || flag == "--most") {
      (flag == "--least" ? options.least : options.most) = static_cast<int>(number(1));
    } else if (flag == "--seconds") {
      options.seconds = number(kTurnSeconds);
    } else {
      throw std::invalid_argument(flag + " is not an option, or lacks its value");
    }
  }
  if (options.least > options.most) throw std::invalid_argument("--least is above --most");
  return options;
}

Sgemm* sgemm_of(const std::string& name) try {
  return SharedLibrary({name}).function<Sgemm>("cblas_sgemm");
} catch (const std::runtime_error& error) {
  throw std::invalid_argument(error.what());
}

// On a CPU that it does not know, OpenBLAS falls back to slow kernels, which would flatter us.
void describe_peer(const SharedLibrary& library) try {
  std::printf("%s, on %d threads\n", library.function<const char*()>("openblas_get_config")(),
              library.function<int()>("openblas_get_num_threads")());
} catch (const std::runtime_error&) {
  return;  // It is another BLAS.
}

struct BlasSide {
  Sgemm* sgemm;
  std::vector<float> c;
  std::vector<double> turns;  // The seconds of one call.

  void take_turn(int side, const std::vector<float>& a, const std::vector<float>& b, int calls) {
    const anygemm::bench::Stopwatch stopwatch;
    for (int call = 0; call < calls; ++call)
      sgemm(kColumnMajor, kAsStored, kAsStored, side, side, side, 1, a.data(), side, b.data(), side, 0,
            c.data(), side);
    turns.push_back(stopwatch.seconds() / calls);
  }

  [[nodiscard]] double sum() const { return std::accumulate(turns.begin(), turns.end(), 0.0); }
  [[nodiscard]] double median() const { return anygemm::bench::median(turns); }
};

void measure(int side, Sgemm* theirs, Sgemm* ours, double seconds) {
  // Small whole numbers, so that every right answer has the same bits.
  const size_t elements = static_cast<size_t>(side) * side;
  std::vector<float> a(elements), b(elements);
  std::minstd_rand random(side);
  for (std::vector<float>* matrix : {&a, &b})
    std::generate(matrix->begin(), matrix->end(), [&] { return static_cast<float>(random() % 31) - 15; });

  BlasSide peer{theirs, std::vector<float>(elements)};
  peer.take_turn(side, a, b, 1);
  peer.take_turn(side, a, b, 1);
  const int calls = static_cast<int>(std::ceil(kTurnSeconds / std::max(peer.turns.back(), 1e-8)));
  peer.turns.clear();
  const std::vector<float> expected = peer.c;
  BlasSide own{ours};
  while (peer.turns.size() < kLeastTurns || peer.sum() * calls < seconds) {
    peer.take_turn(side, a, b, calls);
    // One output serves both, as its alignment can matter more than our overhead.
    own.c = std::move(peer.c);
    std::fill(own.c.begin(), own.c.end(), NAN);
    own.take_turn(side, a, b, calls);
    if (own.c != expected) throw std::runtime_error("the results differ at side " + std::to_string(side));
    peer.c = std::move(own.c);
    std::fill(peer.c.begin(), peer.c.end(), NAN);
  }
  const double flops = 2.0 * side * side * side;
  std::printf("%5d %14.3f %14.3f %9.1f %8.3fx %8.3fx\n", side, peer.median() * 1e6, own.median() * 1e6,
              flops / own.median() / 1e9, peer.median() / own.median(), peer.sum() / own.sum());
  std::fflush(stdout);
}

}  // namespace

int main(int count, char** words) try {
  if (count == 2 && std::string(words[1]) == "--help") return std::fputs(kUsage, stdout) < 0 ? 1 : 0;
  const SweepOptions options = read_options({words + 1, words + count});
  // Both are loaded privately, so the peer's own calls do not pass through ours.
  Sgemm* theirs = sgemm_of(options.blas);
  Sgemm* ours = sgemm_of(ANYGEMM_BLAS_NAME);
  describe_peer(SharedLibrary({options.blas}));
  std::printf("%5s %14s %14s %9s %9s %9s\n", "side", "peer us", "anygemm us", "GFLOPS", "median", "in all");
  for (int side = options.least; side <= options.most; side *= 2) {
    measure(side, theirs, ours, options.seconds);
    if (side > 1 && side * 3 / 2 <= options.most) measure(side * 3 / 2, theirs, ours, options.seconds);
  }
  return 0;
} catch (const std::invalid_argument& error) {
  std::fprintf(stderr, "error: %s\n%s", error.what(), kUsage);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
