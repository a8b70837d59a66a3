# The one recipe for shaders: glslang compiles each, SPIRV-Tools optimises and validates it, and the modules of a
# target are compressed into a module store (host/spirv/module_store.h).

# SPIR-V is the same for every processor and system, and takes longer to build than the rest of the library.
set(ANYGEMM_SHADERS_FROM "" CACHE PATH "A finished native build of the same sources, whose compiled shaders are reused")

# anygemm_shader(NAME SOURCE [INLINE] [glslang option...]): adds a module to this folder's next store.
#
# Inlining triples a module's size, so it is left to the driver unless INLINE asks for it. Past some number of
# calls, NVIDIA's compiler keeps arrays and cooperative matrices in memory.
function(anygemm_shader name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg INLINE "" "")
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")

  set(passes --strip-debug)
  if(arg_INLINE)
    set(folding --eliminate-local-single-block --eliminate-local-single-store --simplify-instructions
      --eliminate-dead-branches --merge-blocks)
    # Turning access chains into values takes about a sixth off the matrix kernels.
    list(APPEND passes --merge-return --inline-entry-points-exhaustive --eliminate-dead-functions --private-to-local
      ${folding} --convert-local-access-chains ${folding})
  endif()
  # The store's encoding relies on --compact-ids to be short, though not to be right.
  list(APPEND passes --eliminate-dead-functions --eliminate-local-single-block --eliminate-local-single-store
    --eliminate-dead-code-aggressive --compact-ids)

  add_custom_command(
    OUTPUT "${stem}.spv"
    COMMAND "${ANYGEMM_GLSLANG}" -V --quiet --target-env vulkan1.2 "-I${anygemm_SOURCE_DIR}/shaders"
            ${arg_UNPARSED_ARGUMENTS} --depfile "${stem}.d" -o "${stem}.spv" "${CMAKE_CURRENT_SOURCE_DIR}/${source}"
    COMMAND "${ANYGEMM_SPIRV_OPT}" --target-env=vulkan1.2 ${passes} -o "${stem}.spv" "${stem}.spv"
    COMMAND "${ANYGEMM_SPIRV_VAL}" --target-env vulkan1.2 "${stem}.spv"
    DEPENDS "${source}"
    DEPFILE "${stem}.d"
    COMMENT "Compiling shader ${name}"
    VERBATIM)

  # The modules of one source are near copies, so they share a zstd frame. Portable ones are another program.
  cmake_path(REMOVE_EXTENSION source OUTPUT_VARIABLE frame)
  string(MAKE_C_IDENTIFIER "${frame}" frame)
  if(-DPORTABLE IN_LIST ARGN)
    string(APPEND frame _portable)
  endif()
  set_property(DIRECTORY APPEND PROPERTY ANYGEMM_MODULES "${frame}:${name}")
endfunction()

# anygemm_module_store(TARGET FUNCTION): a static library of the modules so far. It defines FUNCTION, a name in the
# namespace anygemm::spirv, which returns their ModuleStore.
function(anygemm_module_store target function)
  get_property(modules DIRECTORY PROPERTY ANYGEMM_MODULES)
  set_property(DIRECTORY PROPERTY ANYGEMM_MODULES "")
  set(store "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")

  cmake_path(RELATIVE_PATH store BASE_DIRECTORY "${anygemm_BINARY_DIR}" OUTPUT_VARIABLE relative)
  if(ANYGEMM_SHADERS_FROM AND EXISTS "${ANYGEMM_SHADERS_FROM}/${relative}")
    set(store "${ANYGEMM_SHADERS_FROM}/${relative}")
  elseif(ANYGEMM_SHADERS_FROM AND target STREQUAL "anygemm_shaders")
    message(FATAL_ERROR "${ANYGEMM_SHADERS_FROM}/${relative} does not exist. Build ANYGEMM_SHADERS_FROM first, or leave it empty")
  else()
    list(TRANSFORM modules REPLACE "^.*:(.*)$" "${CMAKE_CURRENT_BINARY_DIR}/\\1.spv" OUTPUT_VARIABLE files)
    list(JOIN modules "," modules)
    set(script "${anygemm_SOURCE_DIR}/cmake/WriteModuleStore.cmake")
    add_custom_command(
      OUTPUT "${store}"
      COMMAND "${CMAKE_COMMAND}" "-DENCODER=$<TARGET_FILE:anygemm-encode-modules>" "-DMODULES=${modules}"
              "-DFUNCTION=${function}" -P "${script}"
      DEPENDS ${files} "${script}" anygemm-encode-modules
      COMMENT "Compressing the modules of ${target}"
      VERBATIM)
  endif()

  add_library(${target} STATIC "${store}")
  anygemm_own_target(${target})
  target_link_libraries(${target} PUBLIC anygemm_module_store)
  # The linter reads only tracked files.
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# The names of the weight formats, each of which is a file of shaders/formats/.
function(anygemm_list_formats variable)
  set(folder "${anygemm_SOURCE_DIR}/shaders/formats")
  file(GLOB formats CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*.glsl")
  list(TRANSFORM formats REPLACE "\\.glsl$" "")
  set(${variable} ${formats} PARENT_SCOPE)
endfunction()

# The options that compile a shader for one format. GLSL cannot include a file that a macro names, so each format
# has a folder of its own in which format_choice.glsl names it.
function(anygemm_format_options variable format)
  set(folder "${anygemm_BINARY_DIR}/shaders/${format}")
  file(CONFIGURE OUTPUT "${folder}/format_choice.glsl" CONTENT "#include \"formats/${format}.glsl\"\n")
  set(${variable} -DFORMAT "-I${folder}" PARENT_SCOPE)
endfunction()
