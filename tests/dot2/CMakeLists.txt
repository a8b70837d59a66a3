# The layer behind the driver lavapipe-dot2 of scripts/with-driver.
add_library(anygemm_dot2_layer MODULE layer.cpp ../../host/tools/layer/vulkan_layer.cpp)
anygemm_own_target(anygemm_dot2_layer)
anygemm_optimise_only(anygemm_dot2_layer)
target_link_libraries(anygemm_dot2_layer PRIVATE anygemm_spirv Vulkan::Headers)
set_target_properties(anygemm_dot2_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
file(GENERATE OUTPUT "$<TARGET_FILE_DIR:anygemm_dot2_layer>/layer.json" INPUT layer.json)
add_dependencies(anygemm-tests anygemm_dot2_layer)
