# Sensors, which the benchmark reads too.
add_library(anygemm_telemetry STATIC hwmon.cpp nvml.cpp shared_library.cpp)
anygemm_own_target(anygemm_telemetry)
target_link_libraries(anygemm_telemetry PRIVATE ${CMAKE_DL_LIBS})

# The soak test's shader is embedded here, so that the library does not carry it.
set(stem "${CMAKE_CURRENT_BINARY_DIR}/compare")
set(shaders "${anygemm_SOURCE_DIR}/shaders")
add_custom_command(
  OUTPUT "${stem}.inc"
  BYPRODUCTS "${stem}.spv"
  COMMAND "${ANYGEMM_GLSLANG}" -V --quiet --target-env vulkan1.2 "-I${shaders}" --depfile "${stem}.raw.d"
          -o "${stem}.raw.spv" "${CMAKE_CURRENT_SOURCE_DIR}/compare.comp"
  COMMAND "${ANYGEMM_SPIRV_OPT}" --target-env=vulkan1.2 -O --strip-debug -o "${stem}.spv" "${stem}.raw.spv"
  COMMAND "${ANYGEMM_SPIRV_VAL}" --target-env vulkan1.2 "${stem}.spv"
  COMMAND "${CMAKE_COMMAND}" "-DSTEM=${stem}" -P "${shaders}/EmbedSpirv.cmake"
  DEPENDS compare.comp "${shaders}/EmbedSpirv.cmake"
  DEPFILE "${stem}.d"
  COMMENT "Compiling shader compare"
  VERBATIM)
configure_file(compare_module.cpp.in compare_module.cpp COPYONLY)

add_library(anygemm_soak STATIC
  comparer.cpp journal.cpp monitor.cpp records_json.cpp recovery.cpp schedule.cpp sensors.cpp soak.cpp
  step_runner.cpp supplies.cpp synced_file.cpp trial.cpp "${stem}_module.cpp" "${stem}.inc")
anygemm_own_target(anygemm_soak)
target_link_libraries(anygemm_soak
  PUBLIC anygemm_reference anygemm_runtime anygemm_telemetry nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE anygemm_shaders)

# These run a few times a second, and optimising their templates would take most of their build.
if(NOT MSVC)
  set_source_files_properties(journal.cpp monitor.cpp records_json.cpp soak.cpp step_runner.cpp
    PROPERTIES COMPILE_OPTIONS -O0)
endif()

add_subdirectory(cases)
