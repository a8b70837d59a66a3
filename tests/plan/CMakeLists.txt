target_sources(anygemm-tests PRIVATE devices_test.cpp options_test.cpp spirv_reader.cpp validate_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_device_json anygemm_plan anygemm_shaders)
