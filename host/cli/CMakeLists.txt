set(array_sources array.cpp matmul.cpp multiply_inputs.cpp npy.cpp packed_product.cpp sources.cpp synthetic.cpp)
add_executable(anygemm-cli
  ${array_sources}
  conform.cpp conform_comparison.cpp conform_html.cpp conform_junit.cpp conform_print.cpp
  soak.cpp soak_html.cpp soak_report.cpp soak_summary.cpp soak_values.cpp
  devices.cpp input_rules.cpp main.cpp markup.cpp multiply.cpp npy_header.cpp output_file.cpp plan.cpp report.cpp
  terminal.cpp tune.cpp values.cpp)
anygemm_own_target(anygemm-cli)
set_target_properties(anygemm-cli PROPERTIES OUTPUT_NAME anygemm)
target_compile_definitions(anygemm-cli PRIVATE ANYGEMM_VERSION="${PROJECT_VERSION}")
target_link_libraries(anygemm-cli PRIVATE
  anygemm_conform anygemm_device_json anygemm_portable anygemm_reference anygemm_runtime anygemm_soak anygemm_tune
  CLI11::CLI11 fmt::fmt-header-only)
anygemm_optimise_only(anygemm-cli ${array_sources})
anygemm_precompile(anygemm-cli <nlohmann/json.hpp>)

if(ANYGEMM_INSTALL)
  install(TARGETS anygemm-cli)
endif()
