# Sensors, which the benchmark reads too.
add_library(anygemm_telemetry STATIC hwmon.cpp nvml.cpp shared_library.cpp)
anygemm_own_target(anygemm_telemetry)
target_link_libraries(anygemm_telemetry PRIVATE ${CMAKE_DL_LIBS})

# The tools' shaders are embedded here, so that the library does not carry them.
add_library(anygemm_tool_shaders STATIC tool_pipeline.cpp)
anygemm_own_target(anygemm_tool_shaders)
target_link_libraries(anygemm_tool_shaders PUBLIC anygemm_runtime PRIVATE anygemm_shaders)
set(shaders "${anygemm_SOURCE_DIR}/shaders")
foreach(source compare.comp read.comp conform/probe.comp)
  get_filename_component(name ${source} NAME_WE)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_custom_command(
    OUTPUT "${stem}.inc"
    BYPRODUCTS "${stem}.spv"
    COMMAND "${ANYGEMM_GLSLANG}" -V --quiet --target-env vulkan1.2 "-I${shaders}" --depfile "${stem}.raw.d"
            -o "${stem}.raw.spv" "${CMAKE_CURRENT_SOURCE_DIR}/${source}"
    COMMAND "${ANYGEMM_SPIRV_OPT}" --target-env=vulkan1.2 -O --strip-debug -o "${stem}.spv" "${stem}.raw.spv"
    COMMAND "${ANYGEMM_SPIRV_VAL}" --target-env vulkan1.2 "${stem}.spv"
    COMMAND "${CMAKE_COMMAND}" "-DSTEM=${stem}" -P "${shaders}/EmbedSpirv.cmake"
    DEPENDS ${source} "${shaders}/EmbedSpirv.cmake"
    DEPFILE "${stem}.d"
    COMMENT "Compiling shader ${name}"
    VERBATIM)
  configure_file(tool_module.cpp.in ${name}_module.cpp @ONLY)
  target_sources(anygemm_tool_shaders PRIVATE "${stem}_module.cpp" "${stem}.inc")
endforeach()

add_library(anygemm_soak STATIC
  comparer.cpp journal.cpp monitor.cpp records_json.cpp recovery.cpp schedule.cpp sensors.cpp soak.cpp
  step_runner.cpp supplies.cpp synced_file.cpp trial.cpp)
anygemm_own_target(anygemm_soak)
target_link_libraries(anygemm_soak
  PUBLIC anygemm_reference anygemm_runtime anygemm_telemetry nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE anygemm_tool_shaders)
# The rest runs a few times a second.
anygemm_optimise_only(anygemm_soak comparer.cpp supplies.cpp trial.cpp)
anygemm_precompile(anygemm_soak)

add_subdirectory(cases)
add_subdirectory(conform)
