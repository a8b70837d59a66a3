target_sources(anygemm-tests PRIVATE
  attention_test.cpp
  devices_test.cpp fusion_test.cpp module_store_test.cpp options_test.cpp overlap_test.cpp pinned_test.cpp prune_test.cpp
  samples.cpp sizes_test.cpp spirv_tools.cpp tuning_test.cpp validate_test.cpp)
target_sources(anygemm-tests PRIVATE attention_tuning_test.cpp untimed_devices_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_device_json anygemm_ops anygemm_shaders anygemm_spirv)
if(TARGET anygemm_ggml_kernels)
  target_link_libraries(anygemm-tests PRIVATE anygemm_ggml_kernels)
  set_property(SOURCE pinned_test.cpp TARGET_DIRECTORY anygemm-tests PROPERTY COMPILE_DEFINITIONS ANYGEMM_HAS_PLUGIN)
endif()
set_property(SOURCE spirv_tools.cpp TARGET_DIRECTORY anygemm-tests
  PROPERTY COMPILE_DEFINITIONS ANYGEMM_SPIRV_VAL="${ANYGEMM_SPIRV_VAL}" ANYGEMM_SPIRV_OPT="${ANYGEMM_SPIRV_OPT}")
set(compiled_in "$<IF:$<BOOL:${ANYGEMM_SHADERS_FROM}>,${ANYGEMM_SHADERS_FROM},${anygemm_BINARY_DIR}>")
set_property(SOURCE module_store_test.cpp TARGET_DIRECTORY anygemm-tests
  PROPERTY COMPILE_DEFINITIONS ANYGEMM_COMPILED_SHADERS="${compiled_in}/shaders")

if(TARGET anygemm-estimate)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  add_test(NAME cost-model COMMAND "${Python3_EXECUTABLE}" -B -m pytest -q -p no:cacheprovider
    "${CMAKE_CURRENT_SOURCE_DIR}/test_fit_cost_model.py")
  set_tests_properties(cost-model PROPERTIES ENVIRONMENT "ANYGEMM_PROGRAM=$<TARGET_FILE:anygemm-estimate>")
endif()
