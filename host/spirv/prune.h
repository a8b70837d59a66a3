#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Dead code elimination after specialization. Drivers inline and unroll before they fold constants. On
// NVIDIA's, the dead code uses up the budget for that, and the accumulators end in memory. SPIRV-Tools could
// do this too, but would more than double the library's size.
namespace anygemm::spirv {

// A module without the branches and functions that these specialization constants rule out. The constants
// themselves stay open, and must be given the same values. The integer dot product's capabilities go too, if
// only the dropped code needs them. The module is one of the library's, or InspectedModule::is_prunable.
std::vector<uint32_t> prune(std::span<const uint32_t> module, std::span<const uint32_t> constants);

}  // namespace anygemm::spirv
