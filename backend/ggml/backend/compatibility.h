// Whether the running ggml is one that the plugin may be given to. GGML_BACKEND_API_VERSION does not tell,
// and nor does ggml's version alone: tables grow and operations are renumbered between two releases.
#pragma once

#include <string>

namespace anygemm::plugin {

// What the program has in place of the ggml whose headers the plugin was built with; empty if nothing
// differs. `caller` is an address in the code that loads the plugin.
std::string ggml_mismatch(const void* caller);

// As "ggml 0.27.0 at commit 1a2b3c4".
std::string expected_ggml();

}  // namespace anygemm::plugin
