# The plugin's own kernels. They are few, so all are inlined here: past some number of calls, NVIDIA's
# compiler keeps arrays and cooperative matrices in memory.
set(library_shaders "${anygemm_SOURCE_DIR}/shaders")
file(GLOB parts CONFIGURE_DEPENDS parts/*.glsl "${library_shaders}/common/*.glsl"
  "${library_shaders}/store/bytes.glsl" "${library_shaders}/formats/parts/iq4_values.glsl")
set(module_arrays "")
set(module_rows "")
set(module_sources "")

macro(anygemm_ggml_kernel name kernel)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_custom_command(
    OUTPUT "${stem}.inc"
    BYPRODUCTS "${stem}.raw.spv" "${stem}.spv"
    COMMAND "${ANYGEMM_GLSLANG}" -V --quiet --target-env vulkan1.2 "-I${library_shaders}" ${ARGN}
            -o "${stem}.raw.spv" "${CMAKE_CURRENT_SOURCE_DIR}/${kernel}.comp"
    COMMAND "${ANYGEMM_SPIRV_OPT}" --target-env=vulkan1.2 --strip-debug --merge-return
            --inline-entry-points-exhaustive --eliminate-dead-functions --private-to-local
            --eliminate-local-single-block --eliminate-local-single-store --simplify-instructions
            --eliminate-dead-branches --merge-blocks --eliminate-dead-code-aggressive --compact-ids
            -o "${stem}.spv" "${stem}.raw.spv"
    COMMAND "${ANYGEMM_SPIRV_VAL}" --target-env vulkan1.2 "${stem}.spv"
    COMMAND "${CMAKE_COMMAND}" "-DSTEM=${stem}" -P "${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake"
    DEPENDS ${kernel}.comp ${parts} Embed.cmake
    COMMENT "Compiling the plugin's kernel ${name}"
    VERBATIM)
  string(APPEND module_arrays "constexpr uint32_t k_${name}[] = {\n#include \"${name}.inc\"\n};\n")
  string(APPEND module_rows "    Module{\"${name}\", k_${name}},\n")
  list(APPEND module_sources "${stem}.inc")
endmacro()

foreach(kernel attention attention_merge finite_values map mix_experts move_rows norm rope softmax sort
    weighted_values)
  anygemm_ggml_kernel(${kernel} ${kernel})
endforeach()
foreach(kernel attention attention_matrix)
  anygemm_ggml_kernel(${kernel}_f16 ${kernel} -DALL_F16 -DKEEPS_SUBNORMALS)
endforeach()
anygemm_ggml_kernel(attention_matrix attention_matrix -DKEEPS_SUBNORMALS)

configure_file(modules.cpp.in modules.cpp @ONLY)
add_library(anygemm_ggml_kernels STATIC "${CMAKE_CURRENT_BINARY_DIR}/modules.cpp" ${module_sources})
anygemm_own_target(anygemm_ggml_kernels)
