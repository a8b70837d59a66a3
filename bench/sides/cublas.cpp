// cuBLAS as a side of the benchmark. A burst is a CUDA graph, so its time holds no launch overhead.
#include <cstdlib>
#include <map>
#include <utility>

#include "bench/sides/cuda_api.h"
#include "bench/sides/peers.h"

namespace anygemm::bench {
namespace {

using cuda::Address;
using cuda::Handle;

// What NVIDIA recommends for Hopper. With its own workspace cuBLAS puts no allocation into a graph.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

std::vector<std::string> cublas_candidates() {
  std::vector<std::string> folders{""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable)) folders.push_back(std::string(root) + "/lib64/");
  }
  folders.emplace_back("/usr/local/cuda/lib64/");
  std::vector<std::string> candidates;
  for (const std::string& folder : folders) {
    for (const char* file : {"libcublas.so.13", "libcublas.so.12"}) candidates.push_back(folder + file);
  }
  candidates.insert(candidates.end(), {"cublas64_13.dll", "cublas64_12.dll"});
  return candidates;
}

int cuda_type(host::Type type) {
  switch (type) {
    case host::Type::f32:
      return cuda::kRealF32;
    case host::Type::f16:
      return cuda::kRealF16;
    case host::Type::bf16:
      return cuda::kRealBf16;
    case host::Type::f64:
      return cuda::kRealF64;
    case host::Type::i8:
      return cuda::kRealI8;
    case host::Type::i32:
      return cuda::kRealI32;
    default:
      throw std::runtime_error("cuBLAS lacks this type");
  }
}

// The type of the accumulators, and an alpha of one and a beta of zero in it.
struct Arithmetic {
  int compute;
  const void* one;
  const void* zero;
};

template <typename Scalar>
Arithmetic arithmetic_in(int compute) {
  static constexpr Scalar kOne = 1;
  static constexpr Scalar kZero = 0;
  return {compute, &kOne, &kZero};
}

Arithmetic arithmetic_for(host::Type input) {
  if (input == host::Type::i8) return arithmetic_in<int32_t>(cuda::kComputeI32);
  if (input == host::Type::f64) return arithmetic_in<double>(cuda::kComputeF64);
  return arithmetic_in<float>(cuda::kComputeF32);
}

int to_int(uint64_t value) {
  if (!std::in_range<int>(value)) throw std::runtime_error("a size is beyond cuBLAS's 32-bit interface");
  return static_cast<int>(value);
}

class Memory {
 public:
  Memory(const cuda::Driver& driver, size_t bytes) : driver_(driver) { driver.allocate(&address_, bytes); }
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { driver_.release.ignoring_failure(address_); }

  [[nodiscard]] Address address() const { return address_; }

 private:
  const cuda::Driver& driver_;
  Address address_ = 0;
};

// The context, the stream and the workspace last until the process ends.
struct CudaSession {
  cuda::Driver driver;
  cuda::Blas blas{host::SharedLibrary(cublas_candidates())};
  Handle stream = nullptr;
  Handle handle = nullptr;
};

class CublasContender final : public Contender {
 public:
  CublasContender(const CudaSession& session, const CaseData& data)
      : session_(session),
        data_(data),
        problem_(problem_of(*data.subject.gemm())),
        a_(session.driver, data_.copy_stride * data_.copies),
        b_(session.driver, data.bytes(Role::activations).size()),
        d_(session.driver, host::extent_bytes(problem_, host::Operand::d)) {
    const cuda::Driver& driver = session.driver;
    const std::span a = data.bytes(Role::weights);
    const std::span b = data.bytes(Role::activations);
    driver.upload(a_.address(), a.data(), a.size());
    driver.upload(b_.address(), b.data(), b.size());
    for (uint32_t copy = 1; copy < data_.copies; ++copy) {
      driver.copy(a_.address() + copy * data_.copy_stride, a_.address(), a.size());
    }
    driver.synchronize();
    // The first call loads kernels, which is best kept out of a capture.
    enqueue(0);
    driver.synchronize();
  }

  void compute(std::span<std::byte> result) override {
    const cuda::Driver& driver = session_.driver;
    const Graph graph = capture(data_.copies - 1, 1);
    driver.fill(d_.address(), host::harness::kPoisonByte, result.size());
    driver.synchronize();
    run(graph);
    driver.download(result.data(), d_.address(), result.size());
  }

  double time_burst(uint32_t gemms) override {
    if (!bursts_.contains(gemms)) bursts_.emplace(gemms, capture(0, gemms));
    return run(bursts_.at(gemms));
  }

 private:
  using Graph = std::shared_ptr<void>;

  struct Factor {
    Address address = 0;
    int operation = 0;
    int type = 0;
    int leading = 0;
    long long stride = 0;
    int outer_size = 0;
  };

  [[nodiscard]] Factor factor(const host::MatrixDesc& desc, Address address, uint64_t outer_size) const {
    return {.address = address,
            .operation = desc.layout == problem_.d.layout ? cuda::kAsStored : cuda::kTransposed,
            .type = cuda_type(desc.type),
            .leading = to_int(desc.leading_dimension),
            .stride = static_cast<long long>(desc.batch_stride[0]),
            .outer_size = to_int(outer_size)};
  }

  void enqueue(uint32_t index) const {
    Factor x = factor(problem_.a, a_.address() + index % data_.copies * data_.copy_stride, problem_.m);
    Factor y = factor(problem_.b, b_.address(), problem_.n);
    const Factor d = factor(problem_.d, d_.address(), 0);
    // cuBLAS writes column-major, and a row-major D is the column-major transpose(B) * transpose(A).
    if (problem_.d.layout == host::Layout::row_major) std::swap(x, y);

    const auto [compute, one, zero] = arithmetic_for(problem_.a.type);
    if (problem_.batch_count[0] == 1) {
      session_.blas.gemm(session_.handle, x.operation, y.operation, x.outer_size, y.outer_size,
                         to_int(problem_.k), one, x.address, x.type, x.leading, y.address, y.type, y.leading,
                         zero, d.address, d.type, d.leading, compute, cuda::kDefaultAlgorithm);
    } else {
      session_.blas.batched_gemm(session_.handle, x.operation, y.operation, x.outer_size, y.outer_size,
                                 to_int(problem_.k), one, x.address, x.type, x.leading, x.stride, y.address,
                                 y.type, y.leading, y.stride, zero, d.address, d.type, d.leading, d.stride,
                                 to_int(problem_.batch_count[0]), compute, cuda::kDefaultAlgorithm);
    }
  }

  [[nodiscard]] Graph capture(uint32_t first, uint32_t gemms) const {
    const cuda::Driver& driver = session_.driver;
    Handle captured = nullptr;
    driver.begin_capture(session_.stream, cuda::kCaptureRelaxed);
    try {
      for (uint32_t i = 0; i < gemms; ++i) enqueue(first + i);
    } catch (...) {
      driver.end_capture.ignoring_failure(session_.stream, &captured);
      if (captured != nullptr) driver.destroy_graph.ignoring_failure(captured);
      throw;
    }
    driver.end_capture(session_.stream, &captured);
    const Graph source(captured, [&driver](Handle graph) { driver.destroy_graph.ignoring_failure(graph); });
    Handle executable = nullptr;
    driver.instantiate_graph(&executable, captured, 0);
    Graph graph(executable,
                [&driver](Handle done) { driver.destroy_executable_graph.ignoring_failure(done); });
    driver.upload_graph(executable, session_.stream);
    driver.synchronize_stream(session_.stream);
    return graph;
  }

  double run(const Graph& graph) {
    const Stopwatch stopwatch;
    session_.driver.launch_graph(graph.get(), session_.stream);
    session_.driver.synchronize_stream(session_.stream);
    return stopwatch.seconds();
  }

  const CudaSession& session_;
  const CaseData& data_;
  host::Problem problem_;
  Memory a_;
  Memory b_;
  Memory d_;
  std::map<uint32_t, Graph> bursts_;
};

int find_device(const cuda::Driver& driver, const DeviceIdentity& wanted) {
  int count = 0;
  driver.device_count(&count);
  for (int index = 0; index < count; ++index) {
    int device = 0;
    std::array<uint8_t, 16> uuid{};
    driver.device_at(&device, index);
    driver.device_uuid(&uuid, device);
    if (uuid == wanted.uuid) return device;
  }
  throw std::runtime_error(wanted.name + " is not one of the " + std::to_string(count) + " CUDA devices");
}

class Cublas final : public Peer {
 public:
  explicit Cublas(const DeviceIdentity& device) {
    const cuda::Driver& driver = session_.driver;
    const cuda::Blas& blas = session_.blas;
    driver.init(0);
    Handle context = nullptr;
    driver.retain_context(&context, find_device(driver, device));
    driver.set_context(context);
    driver.create_stream(&session_.stream, cuda::kStreamNonBlocking);
    Address workspace = 0;
    driver.allocate(&workspace, kWorkspaceBytes);
    blas.create(&session_.handle);
    blas.set_stream(session_.handle, session_.stream);  // This resets the workspace, so it comes first.
    blas.set_workspace(session_.handle, workspace, kWorkspaceBytes);
    blas.set_math_mode(session_.handle, cuda::kNoReducedPrecisionSums);
    blas.version(session_.handle, &version_);
  }

  [[nodiscard]] std::string version() const override {
    using std::to_string;
    return to_string(version_ / 10000) + "." + to_string(version_ / 100 % 100) + "." +
           to_string(version_ % 100);
  }

  std::unique_ptr<Contender> load(const CaseData& data) override {
    if (data.subject.gemm() == nullptr) throw std::runtime_error("cuBLAS has no attention");
    const GemmCase& gemm = *data.subject.gemm();
    if (gemm.a_type != gemm.b_type) throw std::runtime_error("cuBLAS needs A and B of one type");
    if (gemm.experts != 0) throw std::runtime_error("cuBLAS has no expert routing");
    if (gemm.a_type == host::Type::i8) {
      if (gemm.d_type != host::Type::i32) throw std::runtime_error("cuBLAS writes i32 for i8 inputs");
    } else if (gemm.d_type != gemm.a_type && gemm.d_type != host::Type::f32) {
      throw std::runtime_error("cuBLAS writes f32 or the inputs' type");
    }
    return std::make_unique<CublasContender>(session_, data);
  }

 private:
  CudaSession session_;
  int version_ = 0;
};

}  // namespace

std::unique_ptr<Peer> open_cublas(const DeviceIdentity& device) { return std::make_unique<Cublas>(device); }

}  // namespace anygemm::bench
