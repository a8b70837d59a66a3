#include <stdexcept>

#include "bench/peers/peers.h"

namespace anygemm::bench {

std::unique_ptr<Peer> open_ggml(const DeviceIdentity& /*device*/, const std::filesystem::path& /*program*/) {
  throw std::runtime_error("the ggml peer runs on Linux only");
}

}  // namespace anygemm::bench
