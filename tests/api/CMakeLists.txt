target_sources(anygemm-tests PRIVATE
  attention_test.cpp bad_arguments_test.cpp convolution_test.cpp embedded_test.cpp fixture.cpp fusion_test.cpp
  grouped_test.cpp inference_test.cpp kernel_test.cpp limits_test.cpp managed_test.cpp packing_test.cpp
  struct_versions_test.cpp update_test.cpp)
anygemm_shader(items items.comp)
anygemm_shader(items_optimised items.comp -Os)
anygemm_shader(items_f64 items.comp -DFLOAT64)
anygemm_shader(items_with_descriptor items.comp -DDESCRIPTOR)
anygemm_module_store(anygemm_api_test_shaders api_test_modules)
target_link_libraries(anygemm-tests PRIVATE anygemm::anygemm anygemm_api_test_shaders)

foreach(example host attention engine feed-forward)
  anygemm_add_device_test(NAME example-${example} DRIVERS default lavapipe swiftshader
    TARGET anygemm-example-${example})
endforeach()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_executable(anygemm-fork-test fork_test.cpp)
  anygemm_own_target(anygemm-fork-test)
  target_link_libraries(anygemm-fork-test PRIVATE anygemm::anygemm)
  anygemm_add_device_test(NAME fork DRIVERS default lavapipe swiftshader TARGET anygemm-fork-test)

  add_test(NAME exports COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DLIBRARY=$<TARGET_FILE:anygemm>"
    "-DHEADERS=${anygemm_SOURCE_DIR}/backend/include" -P "${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake")
endif()
