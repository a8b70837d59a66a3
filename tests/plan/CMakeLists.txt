target_sources(anygemm-tests PRIVATE
  devices_test.cpp options_test.cpp overlap_test.cpp pinned_test.cpp prune_test.cpp samples.cpp sizes_test.cpp
  spirv_reader.cpp tuning_test.cpp validate_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_device_json anygemm_plan anygemm_shaders)
set_property(SOURCE prune_test.cpp TARGET_DIRECTORY anygemm-tests
  PROPERTY COMPILE_DEFINITIONS ANYGEMM_SPIRV_VAL="${ANYGEMM_SPIRV_VAL}")
