# Each module is a kernel and the macros that choose its types. It is compiled, optimised, validated
# and embedded; numbers and flags stay open as specialization constants.
set(module_names "")
set(module_sources "")

function(anygemm_shader name kernel)
  list(TRANSFORM ARGN PREPEND "-D" OUTPUT_VARIABLE macros)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  # No inlining: drivers do it after specializing, and doing it here triples the library's size.
  add_custom_command(
    OUTPUT "${stem}.inc"
    BYPRODUCTS "${stem}.raw.spv" "${stem}.spv"
    COMMAND "${ANYGEMM_GLSLANG}" -V --quiet --target-env vulkan1.2 "-I${CMAKE_CURRENT_SOURCE_DIR}" ${macros}
            --depfile "${stem}.raw.d" -o "${stem}.raw.spv" "${CMAKE_CURRENT_SOURCE_DIR}/kernels/${kernel}.comp"
    COMMAND "${ANYGEMM_SPIRV_OPT}" --target-env=vulkan1.2 --strip-debug --eliminate-dead-functions
            --eliminate-local-single-block --eliminate-local-single-store --eliminate-dead-code-aggressive
            --compact-ids -o "${stem}.spv" "${stem}.raw.spv"
    COMMAND "${ANYGEMM_SPIRV_VAL}" --target-env vulkan1.2 "${stem}.spv"
    COMMAND "${CMAKE_COMMAND}" "-DSTEM=${stem}" -P "${CMAKE_CURRENT_SOURCE_DIR}/EmbedSpirv.cmake"
    DEPENDS "kernels/${kernel}.comp" EmbedSpirv.cmake
    DEPFILE "${stem}.d"
    COMMENT "Compiling shader ${name}"
    VERBATIM)
  set(module_names ${module_names} "${name}" PARENT_SCOPE)
  set(module_sources ${module_sources} "${stem}.inc" PARENT_SCOPE)
endfunction()

anygemm_shader(table table)
foreach(kernel scalar vector reduce)
  anygemm_shader(${kernel}_f32 ${kernel})
  anygemm_shader(${kernel}_f64 ${kernel} SUM_F64)
endforeach()
foreach(unit f16 bf16)
  string(TOUPPER "UNIT_${unit}" unit_macro)
  anygemm_shader(matrix_${unit} matrix ${unit_macro})
  anygemm_shader(pack_a_${unit} pack ${unit_macro} PACK_A)
  anygemm_shader(pack_b_${unit} pack ${unit_macro})
endforeach()

set(module_arrays "")
set(module_rows "")
foreach(name IN LISTS module_names)
  string(APPEND module_arrays "constexpr uint32_t k_${name}[] = {\n#include \"${name}.inc\"\n};\n")
  string(APPEND module_rows "    Module{\"${name}\", k_${name}},\n")
endforeach()
configure_file(module_table.cpp.in module_table.cpp @ONLY)

add_library(anygemm_shaders STATIC modules.cpp "${CMAKE_CURRENT_BINARY_DIR}/module_table.cpp" ${module_sources})
anygemm_own_target(anygemm_shaders)
