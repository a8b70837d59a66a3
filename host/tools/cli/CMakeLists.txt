set(array_sources array.cpp matmul.cpp multiply_inputs.cpp npy.cpp packed_product.cpp sources.cpp synthetic.cpp)
add_executable(anygemm-cli
  ${array_sources}
  ../conform/command.cpp ../conform/report/comparison.cpp ../conform/report/html.cpp ../conform/report/junit.cpp
  ../conform/report/print.cpp
  ../soak/command.cpp ../soak/flag_values.cpp ../soak/report/html.cpp ../soak/report/report.cpp ../soak/report/summary.cpp
  ../tune/command.cpp
  devices.cpp input_rules.cpp main.cpp multiply.cpp npy_header.cpp plan.cpp report.cpp)
anygemm_own_target(anygemm-cli)
set_target_properties(anygemm-cli PROPERTIES OUTPUT_NAME anygemm)
target_compile_definitions(anygemm-cli PRIVATE ANYGEMM_VERSION="${PROJECT_VERSION}")
target_link_libraries(anygemm-cli PRIVATE
  anygemm_conform anygemm_device_json anygemm_portable anygemm_reference anygemm_managed anygemm_soak anygemm_tune
  CLI11::CLI11 fmt::fmt-header-only)
anygemm_optimise_only(anygemm-cli ${array_sources})
anygemm_precompile(anygemm-cli <nlohmann/json.hpp>)

if(ANYGEMM_INSTALL)
  install(TARGETS anygemm-cli)
endif()
