add_executable(anygemm-cli
  array.cpp devices.cpp input_rules.cpp main.cpp markup.cpp matmul.cpp multiply.cpp multiply_inputs.cpp
  npy.cpp npy_header.cpp output_file.cpp packed_product.cpp plan.cpp report.cpp sources.cpp synthetic.cpp
  terminal.cpp values.cpp)
anygemm_own_target(anygemm-cli)
set_target_properties(anygemm-cli PROPERTIES OUTPUT_NAME anygemm)
target_compile_definitions(anygemm-cli PRIVATE ANYGEMM_VERSION="${PROJECT_VERSION}")
target_link_libraries(anygemm-cli PRIVATE
  anygemm_device_json anygemm_portable anygemm_reference anygemm_runtime CLI11::CLI11 fmt::fmt-header-only)

# These only parse flags and print reports, and optimising their templates would take most of their build.
if(NOT MSVC)
  set_source_files_properties(devices.cpp main.cpp multiply.cpp plan.cpp report.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

set(soak_sources soak.cpp soak_html.cpp soak_report.cpp soak_summary.cpp soak_values.cpp)
set(conform_sources conform.cpp conform_comparison.cpp conform_html.cpp conform_junit.cpp conform_print.cpp)
target_sources(anygemm-cli PRIVATE ${soak_sources} ${conform_sources})
target_link_libraries(anygemm-cli PRIVATE anygemm_conform anygemm_soak)
if(NOT MSVC)
  set_source_files_properties(${soak_sources} ${conform_sources} PROPERTIES COMPILE_OPTIONS -O0)
endif()

if(ANYGEMM_INSTALL)
  install(TARGETS anygemm-cli)
endif()
