#include "tests/support/device.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "host/core/environment.h"
#include "host/embedded/adapter.h"
#include "tests/support/device_ledger.h"

namespace anygemm::test {
namespace {

std::string named_driver() { return host::environment_variable("ANYGEMM_TEST_DRIVER"); }

// A manifest or a library path can load another driver than was meant, and the run would still be green.
void check_driver(const host::DeviceFacts& facts, const std::string& name) {
  const bool is_lavapipe = facts.driver_id == VK_DRIVER_ID_MESA_LLVMPIPE;
  const size_t mesa = facts.driver_info.find("Mesa ");
  const int mesa_year =
      is_lavapipe && mesa != std::string::npos ? std::stoi(facts.driver_info.substr(mesa + 5)) : 0;
  const bool matches = (name == "lavapipe" && mesa_year >= 26) ||
                       (is_lavapipe && name == "lavapipe-" + std::to_string(mesa_year)) ||
                       (name == "swiftshader" && facts.driver_id == VK_DRIVER_ID_GOOGLE_SWIFTSHADER);
  if (!matches) {
    throw std::runtime_error("ANYGEMM_TEST_DRIVER is " + name + ", but the device is " + facts.name + ", " +
                             facts.driver_info +
                             "; the names are lavapipe, lavapipe-25, lavapipe-22 and swiftshader");
  }
}

std::unique_ptr<host::Device>& shared_device() {
  static std::unique_ptr<host::Device> shared;
  return shared;
}

struct FeatureRow {
  Feature feature;
  const char* name;
  bool (*is_present)(const host::Device&);
  std::vector<std::string_view> expected_on;
};

bool has_mma_type(const host::Device& on, host::MmaType type) {
  const auto& shapes = on.listing().facts.matrix_shapes;
  return std::ranges::find(shapes, type, &host::MatrixShape::type) != shapes.end();
}

const FeatureRow& row_of(Feature feature) {
  using host::Device;
  static const std::vector<FeatureRow> kRows{
      {Feature::float64,
       "shaderFloat64",
       [](const Device& on) { return on.listing().facts.float64; },
       {"lavapipe", "lavapipe-25", "lavapipe-22"}},
      {Feature::matrix_f16,
       "f16 cooperative matrices",
       [](const Device& on) { return has_mma_type(on, host::MmaType::f16); },
       {"lavapipe"}},
      {Feature::matrix_bf16,
       "bf16 cooperative matrices",
       [](const Device& on) { return has_mma_type(on, host::MmaType::bf16); },
       {}},
      {Feature::flexible_matrix_shapes,
       "cooperativeMatrixFlexibleDimensions",
       [](const Device& on) { return on.listing().facts.flexible_matrix_shapes; },
       {"lavapipe"}},
      {Feature::pipeline_statistics,
       VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME,
       [](const Device& on) {
         return host::Adapter(on.handles().physical_device)
             .offers(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
       },
       {}},
      {Feature::validation_layers,
       "the validation layers",
       [](const Device& on) { return on.validates(); },
       {"lavapipe", "lavapipe-25", "lavapipe-22", "swiftshader"}},
      {Feature::software_driver,
       "a software driver",
       [](const Device& on) { return on.listing().facts.kind == host::DeviceKind::software; },
       {"lavapipe", "lavapipe-25", "lavapipe-22", "swiftshader"}},
  };
  return *std::ranges::find(kRows, feature, &FeatureRow::feature);
}

bool is_expected(const FeatureRow& row) {
  // lavapipe has its matrix units at subgroup size 8 only.
  const bool is_matrix = row.feature == Feature::matrix_f16 || row.feature == Feature::flexible_matrix_shapes;
  if (is_matrix && device().listing().facts.subgroup_size != 8) return false;
  // Matrix units that cannot keep f16 subnormals are not used.
  if (is_matrix && host::environment_variable("ANYGEMM_FLUSH_F16") == "always") return false;
  return std::ranges::find(row.expected_on, named_driver()) != row.expected_on.end();
}

}  // namespace

host::DeviceOptions device_options() {
  const auto log = [](host::Severity severity, std::string_view message) {
    if (severity == host::Severity::error) ledger::report_fault(message);
  };
  return {.device = host::environment_variable("ANYGEMM_TEST_DEVICE"),
          .instance = {.validation = named_driver().empty() ? host::Validation::where_installed
                                                            : host::Validation::required,
                       .log = log},
          // A software driver compiles within a submission, perhaps beside other tests.
          .timeout_seconds = 300,
          .disk_cache = false,
          .obey_user_limits = false,
          .self_test = false,
          .keep_loops_rolled = !named_driver().empty()};
}

host::DeviceOptions options_collecting_errors(std::string& errors) {
  host::DeviceOptions options = device_options();
  options.instance.log = [&errors](host::Severity severity, std::string_view message) {
    if (severity == host::Severity::error) errors += message;
  };
  return options;
}

host::Device& device() {
  if (!shared_device()) {
    auto opened = std::make_unique<host::Device>(device_options());
    const host::DeviceFacts& facts = opened->facts();
    if (!named_driver().empty()) check_driver(facts, named_driver());
    std::cerr << "Testing on " << facts.name << (facts.driver_info.empty() ? "" : ", ") << facts.driver_info
              << ", " << (opened->validates() ? "with" : "without") << " validation layers\n";
    shared_device() = std::move(opened);
  }
  return *shared_device();
}

void ledger::close_device() { shared_device().reset(); }

bool on_software_driver() { return has(Feature::software_driver); }

bool has(Feature feature) { return row_of(feature).is_present(device()); }

void require(Feature feature) {
  if (has(feature)) return;
  const FeatureRow& row = row_of(feature);
  if (is_expected(row))
    FAIL(named_driver() << " should have " << row.name << ", so this test may not be skipped");
  ledger::announce_skip(row.name);
  SKIP("needs " << row.name);
}

MaskedFacts::MaskedFacts(const host::DeviceFacts& facts) : before_(device().facts()) {
  device().replace_facts(facts);
}

MaskedFacts::~MaskedFacts() { shared_device()->replace_facts(std::move(before_)); }

uint64_t ResidentCase::pack(host::Operand operand) {
  const uint64_t bytes = host::cases::ResidentCase::pack(operand);
  CHECK(stray_write().empty());
  return bytes;
}

Verdict run_case(const Case& test_case, const host::PlanOptions& options, host::Device& on) {
  return ResidentCase(test_case, on).run_guarded(options).verdict(test_case);
}

void check_case(const Case& test_case, const host::PlanOptions& options, host::Device& on) {
  check_passed(run_case(test_case, options, on));
}

std::vector<std::byte> output_of(const Case& test_case, const host::PlanOptions& options) {
  const ResidentCase resident(test_case);
  resident.run(options);
  return resident.output();
}

}  // namespace anygemm::test
