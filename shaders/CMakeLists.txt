# Each module is a kernel and the macros that choose its types. It is compiled, optimised, validated
# and embedded; numbers and flags stay open as specialization constants.
set(module_names "")
set(module_sources "")

# SPIR-V is the same for every processor and system, and takes longer to build than the rest of the library.
set(ANYGEMM_SHADERS_FROM "" CACHE PATH "A finished build of the same sources, whose compiled shaders are reused")

function(anygemm_shader name kernel)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  set(module_names ${module_names} "${name}" PARENT_SCOPE)
  set(module_sources ${module_sources} "${stem}.inc" PARENT_SCOPE)
  if(ANYGEMM_SHADERS_FROM)
    set(compiled "${ANYGEMM_SHADERS_FROM}/shaders/${name}.inc")
    if(NOT EXISTS "${compiled}")
      message(FATAL_ERROR "${compiled} does not exist. Build ANYGEMM_SHADERS_FROM first, or leave it empty")
    endif()
    configure_file("${compiled}" "${stem}.inc" COPYONLY)
    return()
  endif()

  # Inlining triples a module's size, so it is left to the driver, except for the matrix kernels: past
  # some number of calls, NVIDIA's compiler keeps cooperative matrices in memory.
  set(inlining "")
  if(kernel MATCHES "matrix")
    set(folding --eliminate-local-single-block --eliminate-local-single-store --simplify-instructions
      --eliminate-dead-branches --merge-blocks)
    # Turning access chains into values takes about a sixth off these modules.
    set(inlining --merge-return --inline-entry-points-exhaustive --eliminate-dead-functions --private-to-local
      ${folding} --convert-local-access-chains ${folding})
  endif()
  add_custom_command(
    OUTPUT "${stem}.inc"
    BYPRODUCTS "${stem}.raw.spv" "${stem}.spv"
    COMMAND "${ANYGEMM_GLSLANG}" -V --quiet --target-env vulkan1.2 "-I${CMAKE_CURRENT_SOURCE_DIR}" ${ARGN}
            --depfile "${stem}.raw.d" -o "${stem}.raw.spv" "${CMAKE_CURRENT_SOURCE_DIR}/kernels/${kernel}.comp"
    COMMAND "${ANYGEMM_SPIRV_OPT}" --target-env=vulkan1.2 --strip-debug ${inlining} --eliminate-dead-functions
            --eliminate-local-single-block --eliminate-local-single-store --eliminate-dead-code-aggressive
            --compact-ids -o "${stem}.spv" "${stem}.raw.spv"
    COMMAND "${ANYGEMM_SPIRV_VAL}" --target-env vulkan1.2 "${stem}.spv"
    COMMAND "${CMAKE_COMMAND}" "-DSTEM=${stem}" -P "${CMAKE_CURRENT_SOURCE_DIR}/EmbedSpirv.cmake"
    DEPENDS "kernels/${kernel}.comp" EmbedSpirv.cmake
    DEPFILE "${stem}.d"
    COMMENT "Compiling shader ${name}"
    VERBATIM)
endfunction()

foreach(kernel copy quantize route table tops)
  anygemm_shader(${kernel} ${kernel})
endforeach()
foreach(kernel scalar vector reduce)
  anygemm_shader(${kernel}_f32 ${kernel})
  anygemm_shader(${kernel}_f64 ${kernel} -DSUM_F64)
  anygemm_shader(${kernel}_i32 ${kernel} -DSUM_I32)
endforeach()
anygemm_shader(update_f32 update)
anygemm_shader(update_f64 update -DSUM_F64)
anygemm_shader(dot_i32 scalar -DSUM_I32 -DUNIT_DOT)
foreach(kernel matrix pack)
  anygemm_shader(${kernel}_f16 ${kernel} -DUNIT_F16)
  anygemm_shader(${kernel}_bf16 ${kernel} -DUNIT_BF16)
  anygemm_shader(${kernel}_int8 ${kernel} -DUNIT_INT8 -DSUM_I32)
endforeach()

anygemm_shader(pairs pairs -DUNIT_F16)

# An i8 product's sums are exact, so its portable modules differ in the epilogue alone.
anygemm_shader(quantize_portable quantize -DPORTABLE)
foreach(kernel scalar reduce update)
  anygemm_shader(${kernel}_f32_portable ${kernel} -DPORTABLE)
endforeach()
foreach(kernel scalar vector reduce)
  anygemm_shader(${kernel}_i32_portable ${kernel} -DPORTABLE -DSUM_I32)
endforeach()
anygemm_shader(dot_i32_portable scalar -DPORTABLE -DSUM_I32 -DUNIT_DOT)
anygemm_shader(matrix_int8_portable matrix -DPORTABLE -DSUM_I32 -DUNIT_INT8)

# Every file of formats/ gets all the kernels. GLSL cannot include a file that a macro names, so each
# format has a folder of its own in which format_choice.glsl names it.
file(GLOB format_files CONFIGURE_DEPENDS formats/*.glsl)
foreach(format_file IN LISTS format_files)
  get_filename_component(format "${format_file}" NAME_WE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${format}")
  file(CONFIGURE OUTPUT "${folder}/format_choice.glsl" CONTENT "#include \"formats/${format}.glsl\"\n")
  anygemm_shader(scalar_${format} scalar -DFORMAT "-I${folder}")
  anygemm_shader(vector_${format} vector -DFORMAT "-I${folder}")
  anygemm_shader(dot_${format} scalar -DFORMAT "-I${folder}" -DUNIT_DOT)
  anygemm_shader(matrix_${format} matrix -DFORMAT "-I${folder}" -DUNIT_F16)
  anygemm_shader(pack_${format} pack_weights -DFORMAT "-I${folder}" -DUNIT_F16)
  anygemm_shader(scalar_${format}_portable scalar -DFORMAT "-I${folder}" -DPORTABLE)
  anygemm_shader(vector_${format}_portable terms -DFORMAT "-I${folder}" -DPORTABLE)
  anygemm_shader(dot_${format}_portable scalar -DFORMAT "-I${folder}" -DPORTABLE -DUNIT_DOT)
  anygemm_shader(matrix_${format}_portable scaled_matrix -DFORMAT "-I${folder}" -DPORTABLE -DUNIT_INT8)
endforeach()

set(module_arrays "")
set(module_rows "")
foreach(name IN LISTS module_names)
  string(APPEND module_arrays "constexpr auto k_${name} =\n#include \"${name}.inc\"\n;\n")
  string(APPEND module_rows "    Module{\"${name}\", k_${name}},\n")
endforeach()
configure_file(module_table.cpp.in module_table.cpp @ONLY)

add_library(anygemm_shaders STATIC
  modules.cpp prune.cpp spirv.cpp word_pairs.cpp "${CMAKE_CURRENT_BINARY_DIR}/module_table.cpp" ${module_sources})
anygemm_own_target(anygemm_shaders)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  target_compile_options(anygemm_shaders PRIVATE -Wno-overlength-strings)
endif()
