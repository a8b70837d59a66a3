// Opens the implementations that anygemm is compared with. Each function throws if its peer is missing.
#pragma once

#include <filesystem>
#include <memory>

#include "bench/method/contender.h"
#include "bench/sides/ggml/backends.h"

namespace anygemm::host {
class Device;
}

namespace anygemm::bench {

// Looks for cuBLAS 13 or 12 on the library path, then under CUDA_HOME, CUDA_PATH and /usr/local/cuda.
std::unique_ptr<Peer> open_cublas(const DeviceIdentity& device);

// Looks for OpenBLAS on the library path, and sets its thread count.
std::unique_ptr<Peer> open_openblas(uint32_t threads);

// Our own kernel, which only reads A, or the keys and values. The device must outlive it.
std::unique_ptr<Peer> open_reader(host::Device& device);

// Starts the ggml peer program for one backend. It inherits the environment and so obeys ggml's own switches.
std::unique_ptr<Peer> open_ggml(const DeviceIdentity& device, const std::filesystem::path& program,
                                const GgmlBackend& backend);

}  // namespace anygemm::bench
