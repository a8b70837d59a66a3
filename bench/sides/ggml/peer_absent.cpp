// Stands in for peer.cpp on systems where the ggml peer program cannot run.
#include <stdexcept>

#include "bench/sides/peers.h"

namespace anygemm::bench {

std::unique_ptr<Peer> open_ggml(const DeviceIdentity& /*device*/, const std::filesystem::path& /*program*/,
                                const GgmlBackend& /*backend*/) {
  throw std::runtime_error("the ggml peer runs on Linux only");
}

}  // namespace anygemm::bench
