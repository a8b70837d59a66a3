add_library(anygemm_telemetry STATIC d3dkmt.cpp nvml.cpp shared_library.cpp sysfs.cpp)
anygemm_own_target(anygemm_telemetry)
target_link_libraries(anygemm_telemetry PRIVATE ${CMAKE_DL_LIBS})
