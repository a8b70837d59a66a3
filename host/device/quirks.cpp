#include "host/device/quirks.h"

#include <algorithm>
#include <array>

namespace anygemm::host {
namespace {

using Facts = const DeviceFacts&;

namespace vendor {
constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kApple = 0x106b;
constexpr uint32_t kNvidia = 0x10de;
constexpr uint32_t kArm = 0x13b5;
constexpr uint32_t kQualcomm = 0x5143;
constexpr uint32_t kIntel = 0x8086;
}  // namespace vendor

// Values of VkDriverId.
namespace driver {
constexpr uint32_t kNvidia = 4;
constexpr uint32_t kQualcomm = 8;
constexpr uint32_t kSwiftShader = 10;
constexpr uint32_t kLavapipe = 13;
constexpr uint32_t kTurnip = 18;
constexpr uint32_t kNvk = 24;
constexpr uint32_t kHoneykrisp = 26;
}  // namespace driver

bool has_id(Facts facts, uint32_t vendor_id, uint32_t first_device, uint32_t last_device) {
  return facts.vendor_id == vendor_id && facts.device_id >= first_device && facts.device_id <= last_device;
}

bool is_hopper(Facts facts) { return has_id(facts, vendor::kNvidia, 0x2300, 0x23ff); }
bool is_h200(Facts facts) {
  return is_hopper(facts) &&
         (facts.device_id == 0x2335 || facts.device_id == 0x233b || facts.device_id == 0x2348);
}
bool is_a100(Facts facts) { return has_id(facts, vendor::kNvidia, 0x2080, 0x20ff); }
bool is_nvidia(Facts facts) { return facts.vendor_id == vendor::kNvidia; }
bool is_nvidias_driver(Facts facts) { return facts.driver_id == driver::kNvidia; }
bool is_nvk(Facts facts) { return facts.driver_id == driver::kNvk; }

bool is_amd(Facts facts) { return facts.vendor_id == vendor::kAmd; }
bool is_gcn(Facts facts) { return is_amd(facts) && facts.min_subgroup_size == 64; }

// The old chips are the ones listed, so that a chip newer than this table keeps its matrix units.
bool is_rdna1_or_2(Facts facts) {
  constexpr std::array<uint32_t, 8> kIntegrated{0x13c0, 0x13fe, 0x1435, 0x1506,
                                                0x163f, 0x164d, 0x164e, 0x1681};
  return is_amd(facts) && !is_gcn(facts) &&
         (has_id(facts, vendor::kAmd, 0x7310, 0x743f) ||
          std::ranges::count(kIntegrated, facts.device_id) > 0);
}
bool is_rdna3_or_later(Facts facts) { return is_amd(facts) && !is_gcn(facts) && !is_rdna1_or_2(facts); }
// Navi 33, Phoenix, Strix Point and Krackan have two thirds of the registers of the larger chips.
bool is_small_rdna3(Facts facts) {
  constexpr std::array<uint32_t, 7> kIntegrated{0x1114, 0x150e, 0x15bf, 0x15c8, 0x1900, 0x1901, 0x1902};
  return is_rdna3_or_later(facts) && (has_id(facts, vendor::kAmd, 0x7480, 0x749f) ||
                                      std::ranges::count(kIntegrated, facts.device_id) > 0);
}
bool may_be_rdna3(Facts facts) {
  return is_rdna3_or_later(facts) && !has_id(facts, vendor::kAmd, 0x7550, 0x75ff);
}
bool lists_matrices_before_rdna3(Facts facts) {
  return (is_gcn(facts) || is_rdna1_or_2(facts)) && !facts.matrix_shapes.empty();
}

bool is_intel(Facts facts) { return facts.vendor_id == vendor::kIntel; }
// Xe2 dropped subgroups of 8.
bool is_xe2_or_later(Facts facts) { return is_intel(facts) && facts.min_subgroup_size >= 16; }
bool lists_matrices_before_xe2(Facts facts) {
  return is_intel(facts) && !is_xe2_or_later(facts) && !facts.matrix_shapes.empty();
}

// Qualcomm's Windows driver gives another vendor identifier, and Honeykrisp gives Mesa's.
bool is_qualcomms_driver(Facts facts) { return facts.driver_id == driver::kQualcomm; }
bool is_adreno(Facts facts) {
  return facts.vendor_id == vendor::kQualcomm || facts.driver_id == driver::kTurnip ||
         is_qualcomms_driver(facts);
}
bool is_apple(Facts facts) {
  return facts.vendor_id == vendor::kApple || facts.driver_id == driver::kHoneykrisp;
}
bool is_mali(Facts facts) { return facts.vendor_id == vendor::kArm; }

bool is_software(Facts facts) { return facts.kind == DeviceKind::software; }
bool is_swiftshader(Facts facts) { return facts.driver_id == driver::kSwiftShader; }
bool is_lavapipe(Facts facts) { return facts.driver_id == driver::kLavapipe; }
// A layer that changes its arithmetic shows in the driver's description.
bool is_plain_lavapipe(Facts facts) { return is_lavapipe(facts) && facts.driver_info.starts_with("Mesa"); }
bool is_lavapipe_at_width_512(Facts facts) { return is_lavapipe(facts) && facts.subgroup_size > 8; }
bool lists_matrices_off_width_256(Facts facts) {
  return is_lavapipe(facts) && facts.subgroup_size != 8 && !facts.matrix_shapes.empty();
}

struct Architecture {
  bool (*includes)(Facts);
  uint32_t max_accumulators;
  uint32_t register_limit;
  uint32_t least_occupancy;
  uint32_t matrix_subgroup_size;
  uint32_t discrete_compute_units;
  uint32_t integrated_compute_units;
  double scalar_flops;
  double matrix_flops;
  double memory_bytes_per_second;
  ComputeUnitResources room;
};

// The first row that includes a device counts. Rates and resources are for one compute unit. Hopper's rates
// were measured on an H100 and an H200; the other GPUs' are estimates, about two thirds of the peak of a
// mid-range model. The register limits, and the resources of AMD's, Adreno and Apple GPUs, follow the
// statistics of Mesa's compilers. AMD's least occupancy is that of ggml's tiles, which many have timed.
// clang-format off
constexpr std::array kArchitectures{
    //               accumulators limit least subgroup units scalar  matrix  memory  registers threads KiB
    Architecture{is_software,        64,   0,   0,  0,   4,   4, 2.0e9,  1.0e9,  2.0e9,  {}},
    Architecture{is_h200,           128,   0,   0,  0, 132, 132, 3.8e11, 3.3e12, 3.1e10, {}},
    Architecture{is_hopper,         128,   0,   0,  0, 132, 132, 3.8e11, 3.3e12, 2.2e10, {}},
    Architecture{is_a100,           128,   0,   0,  0, 108, 108, 1.5e11, 1.8e12, 1.4e10, {65536, 2048, 164}},
    Architecture{is_nvidia,         128,   0,   0,  0,  40,   8, 3.0e11, 8.0e11, 8.0e9,  {65536, 1536, 100}},
    Architecture{is_gcn,             64, 256, 512,  0,  36,   8, 1.1e11, 1.1e11, 5.5e9,  {65536, 2560, 64}},
    Architecture{is_rdna1_or_2,      64, 256, 512,  0,  40,   8, 2.0e11, 2.0e11, 7.0e9,  {65536, 2048, 64}},
    Architecture{is_small_rdna3,    128, 256, 512, 32,  32,  12, 2.6e11, 8.0e11, 8.0e9,  {65536, 1024, 64}},
    Architecture{may_be_rdna3,      128, 256, 512, 32,  60,  12, 2.6e11, 8.0e11, 8.0e9,  {98304, 1024, 64}},
    Architecture{is_rdna3_or_later, 128, 256, 512, 32,  60,  12, 2.6e11, 1.6e12, 8.0e9,  {98304, 1024, 64}},
    Architecture{is_xe2_or_later,    64, 128,   0, 16,  20,   8, 4.5e11, 3.0e12, 1.6e10, {}},
    Architecture{is_intel,           32, 128,   0,  8,  28,   6, 3.0e11, 3.0e11, 1.1e10, {}},
    Architecture{is_adreno,          32, 160,   0,  0,   6,   6, 2.0e11, 2.0e11, 8.0e9,  {49152, 1024, 32}},
    Architecture{is_apple,           64, 116,   0,  0,  10,  10, 2.2e11, 2.2e11, 7.5e9,  {53248, 1024, 64}},
    Architecture{is_mali,            32,   0,   0,  0,   8,   8, 6.0e10, 6.0e10, 3.0e9,  {}},
};
// clang-format on

struct Fault {
  bool (*affects)(Facts);
  void (*work_round)(Quirks&);
  std::string_view symptom;  // Starts with the driver and the versions.
};

void avoid_matrix_units(Quirks& quirks) { quirks.avoid_matrix_units = true; }

constexpr std::array kFaults{
    Fault{
        lists_matrices_off_width_256, avoid_matrix_units,
        "lavapipe 26.2: cooperative matrices work at a vector width of 256 only; at 512 the driver crashes"},
    Fault{is_lavapipe_at_width_512, [](Quirks& quirks) { quirks.adds_word_pairs = true; },
          "lavapipe 26.1 and 26.2, assumed of all versions: at a vector width of 512, crashes on a shader "
          "that makes an address or a double from two words"},
    Fault{is_lavapipe, [](Quirks& quirks) { quirks.max_loop_iterations = 65535; },
          "lavapipe 22.3, assumed of all versions: loops end silently after 65,535 iterations of an "
          "invocation"},
    Fault{is_lavapipe, [](Quirks& quirks) { quirks.keep_long_kernels_rolled = true; },
          "lavapipe 26.2, assumed of all versions: takes six times as long to compile unrolled attention"},
    Fault{is_lavapipe, [](Quirks& quirks) { quirks.avoid_subgroup_barriers = true; },
          "lavapipe 26.2, assumed of all versions: takes a subgroup barrier for one of the whole workgroup"},
    Fault{is_plain_lavapipe, [](Quirks& quirks) { quirks.keeps_f16_subnormals_unasked = true; },
          "lavapipe 22.3 to 26.2: keeps f16 subnormals, but does not let a shader ask for that"},
    Fault{is_swiftshader, [](Quirks& quirks) { quirks.keep_loops_rolled = true; },
          "SwiftShader 5.0: takes up to a minute and gigabytes of memory to compile an unrolled kernel"},
    Fault{lists_matrices_before_rdna3, avoid_matrix_units,
          "AMD's Windows driver, all versions: lists cooperative matrices on chips before RDNA3, which lack "
          "the hardware; they are emulated and slow"},
    Fault{may_be_rdna3, [](Quirks& quirks) { quirks.lanes_copy_operands = true; },
          "RDNA3, all drivers: both halves of a subgroup hold the same matrix operands"},
    Fault{may_be_rdna3, [](Quirks& quirks) { quirks.prefers_int8_matrices = true; },
          "RDNA3, all drivers: quantized weights are reported to be slower on f16 matrix units than on int8 "
          "ones"},
    Fault{is_nvidias_driver, [](Quirks& quirks) { quirks.swap_middle_words = true; },
          "NVIDIA's driver 580: numbers a fragment's elements in another order than its registers"},
    Fault{is_nvidias_driver, [](Quirks& quirks) { quirks.fragment_row_lanes = 4; },
          "NVIDIA's driver 580: four lanes hold each row of an A fragment"},
    Fault{is_nvidias_driver, [](Quirks& quirks) { quirks.child_frees_parents_device = true; },
          "NVIDIA's driver 580: as a forked child exits, it frees the objects of the parent's open devices"},
    Fault{is_lavapipe, [](Quirks& quirks) { quirks.fragment_row_lanes = 8; },
          "lavapipe 26: each lane holds one column of an A fragment"},
    Fault{is_nvk, [](Quirks& quirks) { quirks.register_limit = 216; },
          "NVK 26.2: spills on some of the tiles that are fastest on NVIDIA's own driver"},
    Fault{is_intel, [](Quirks& quirks) { quirks.has_scarce_registers = quirks.prefers_int8_matrices = true; },
          "ANV 26.2, assumed of Intel's driver too: spills in kernels that prefetch, or dequantize for f16 "
          "matrix units"},
    Fault{lists_matrices_before_xe2, avoid_matrix_units,
          "Intel's and Mesa's drivers, all versions: before Xe2, cooperative matrices are reported to be "
          "slower than plain code"},
    Fault{is_qualcomms_driver, [](Quirks& quirks) { quirks.max_accumulators = 16; },
          "Qualcomm's driver, all versions: Adreno is reported to hang on large tiles within its stated "
          "limits"},
};

void describe(const Architecture& architecture, DeviceKind kind, Quirks& quirks) {
  quirks.max_accumulators = architecture.max_accumulators;
  quirks.register_limit = architecture.register_limit;
  quirks.least_occupancy = architecture.least_occupancy;
  quirks.room = architecture.room;
  quirks.matrix_subgroup_size = architecture.matrix_subgroup_size;
  quirks.assumed_compute_units = kind == DeviceKind::integrated ? architecture.integrated_compute_units
                                                                : architecture.discrete_compute_units;
  quirks.scalar_flops_per_unit = architecture.scalar_flops;
  quirks.matrix_flops_per_unit = architecture.matrix_flops;
  quirks.memory_bytes_per_second_per_unit = architecture.memory_bytes_per_second;
}

}  // namespace

Quirks quirks_for(const DeviceFacts& facts) {
  Quirks quirks;
  for (const Architecture& architecture : kArchitectures) {
    if (!architecture.includes(facts)) continue;
    describe(architecture, facts.kind, quirks);
    break;
  }
  quirks.converts_bytes = is_amd(facts);
  for (const Fault& fault : kFaults) {
    if (!fault.affects(facts)) continue;
    fault.work_round(quirks);
    quirks.reasons.push_back(fault.symptom);
  }
  return quirks;
}

bool share_chip_and_driver(const DeviceFacts& x, const DeviceFacts& y) {
  // NVIDIA gives each chip a block of 128 ids, and each product one of those. The others' ids name the chip.
  constexpr uint32_t kIdsOfAnNvidiaChip = 128;
  const uint32_t block = is_nvidia(x) ? kIdsOfAnNvidiaChip : 1;
  return x.vendor_id == y.vendor_id && x.driver_id == y.driver_id &&
         x.device_id / block == y.device_id / block;
}

}  // namespace anygemm::host
