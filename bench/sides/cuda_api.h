// The few parts of CUDA's driver API and of cuBLAS that the peer uses, declared here so that the benchmark
// builds without CUDA. Handles are opaque pointers, enumerations are ints, and zero is success.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "host/tools/telemetry/shared_library.h"

namespace anygemm::bench::cuda {

using host::SharedLibrary;
using Handle = void*;
using Address = uint64_t;

inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr int kCaptureRelaxed = 2;
inline constexpr int kAsStored = 0;
inline constexpr int kTransposed = 1;
inline constexpr int kRealF32 = 0;
inline constexpr int kRealF64 = 1;
inline constexpr int kRealF16 = 2;
inline constexpr int kRealI8 = 3;
inline constexpr int kRealI32 = 10;
inline constexpr int kRealBf16 = 14;
inline constexpr int kComputeF32 = 68;  // Unlike its "fast" variants, this one never uses TF32.
inline constexpr int kComputeF64 = 70;
inline constexpr int kComputeI32 = 72;
inline constexpr int kDefaultAlgorithm = -1;
inline constexpr int kNoReducedPrecisionSums = 16;

// Calls a function of a library, and throws if it returns anything but success.
template <typename... Arguments>
class Function {
 public:
  Function(const SharedLibrary& library, const char* name)
      : name_(name), function_(library.function<int(Arguments...)>(name)) {}

  void operator()(Arguments... arguments) const {
    const int status = function_(arguments...);
    if (status != 0) throw std::runtime_error(std::string(name_) + " returned " + std::to_string(status));
  }
  // For destructors, which have no one to tell.
  void ignoring_failure(Arguments... arguments) const { function_(arguments...); }

 private:
  const char* name_;
  int (*function_)(Arguments...);
};

struct Driver {
  SharedLibrary library{{"libcuda.so.1", "nvcuda.dll"}};
  Function<unsigned> init{library, "cuInit"};
  Function<int*> device_count{library, "cuDeviceGetCount"};
  Function<int*, int> device_at{library, "cuDeviceGet"};
  Function<std::array<uint8_t, 16>*, int> device_uuid{library, "cuDeviceGetUuid_v2"};
  Function<Handle*, int> retain_context{library, "cuDevicePrimaryCtxRetain"};
  Function<Handle> set_context{library, "cuCtxSetCurrent"};
  Function<> synchronize{library, "cuCtxSynchronize"};
  Function<Address*, size_t> allocate{library, "cuMemAlloc_v2"};
  Function<Address> release{library, "cuMemFree_v2"};
  Function<Address, const void*, size_t> upload{library, "cuMemcpyHtoD_v2"};
  Function<void*, Address, size_t> download{library, "cuMemcpyDtoH_v2"};
  Function<Address, Address, size_t> copy{library, "cuMemcpyDtoD_v2"};
  Function<Address, unsigned char, size_t> fill{library, "cuMemsetD8_v2"};
  Function<Handle*, unsigned> create_stream{library, "cuStreamCreate"};
  Function<Handle> synchronize_stream{library, "cuStreamSynchronize"};
  Function<Handle, int> begin_capture{library, "cuStreamBeginCapture_v2"};
  Function<Handle, Handle*> end_capture{library, "cuStreamEndCapture"};
  Function<Handle*, Handle, unsigned long long> instantiate_graph{library, "cuGraphInstantiateWithFlags"};
  Function<Handle, Handle> upload_graph{library, "cuGraphUpload"};
  Function<Handle, Handle> launch_graph{library, "cuGraphLaunch"};
  Function<Handle> destroy_graph{library, "cuGraphDestroy"};
  Function<Handle> destroy_executable_graph{library, "cuGraphExecDestroy"};
};

// Device pointers are declared as addresses: the two are passed alike on the 64-bit systems that CUDA needs.
struct Blas {
  SharedLibrary library;
  Function<Handle*> create{library, "cublasCreate_v2"};
  Function<Handle, int*> version{library, "cublasGetVersion_v2"};
  Function<Handle, Handle> set_stream{library, "cublasSetStream_v2"};
  Function<Handle, Address, size_t> set_workspace{library, "cublasSetWorkspace_v2"};
  Function<Handle, int> set_math_mode{library, "cublasSetMathMode"};
  Function<Handle, int, int, int, int, int,  // Two transposes, m, n, k.
           const void*, Address, int, int,   // alpha, A, its type and leading dimension.
           Address, int, int,                // B.
           const void*, Address, int, int,   // beta, C.
           int, int>                         // Compute type, algorithm.
      gemm{library, "cublasGemmEx"};
  Function<Handle, int, int, int, int, int,            // As above,
           const void*, Address, int, int, long long,  // with a stride after each matrix
           Address, int, int, long long,               //
           const void*, Address, int, int, long long,  //
           int, int, int>                              // and the batch count before the compute type.
      batched_gemm{library, "cublasGemmStridedBatchedEx"};
};

}  // namespace anygemm::bench::cuda
