add_library(anygemm_telemetry STATIC hwmon.cpp nvml.cpp shared_library.cpp)
anygemm_own_target(anygemm_telemetry)
target_link_libraries(anygemm_telemetry PRIVATE ${CMAKE_DL_LIBS})
