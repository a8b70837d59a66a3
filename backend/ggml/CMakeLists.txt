# The ggml backend plugin: the kit from which anygemm-plugin builds it, and the plugin for the checkout ANYGEMM_LLAMA_CPP.
add_subdirectory(kernels)
if(ANYGEMM_HAS_PLUGIN_KIT)
  add_subdirectory(kit)
endif()
if(NOT ANYGEMM_LLAMA_CPP)
  return()
endif()

set(ggml_folder "${ANYGEMM_LLAMA_CPP}/ggml")
if(NOT EXISTS "${ggml_folder}/src/ggml-backend-impl.h")
  set(ggml_folder "${ANYGEMM_LLAMA_CPP}")
endif()
if(NOT EXISTS "${ggml_folder}/src/ggml-backend-impl.h")
  message(FATAL_ERROR "ANYGEMM_LLAMA_CPP is ${ANYGEMM_LLAMA_CPP}, which is not a checkout of llama.cpp or ggml: "
    "it has no ggml/src/ggml-backend-impl.h")
endif()
file(READ "${ggml_folder}/CMakeLists.txt" ggml_project)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${ggml_folder}/CMakeLists.txt")
set(ggml_version "")
foreach(part MAJOR MINOR PATCH)
  if(NOT ggml_project MATCHES "set\\(GGML_VERSION_${part} +([0-9]+)\\)")
    message(FATAL_ERROR "${ggml_folder}/CMakeLists.txt gives no version: this ggml is too old for the plugin")
  endif()
  list(APPEND ggml_version ${CMAKE_MATCH_1})
endforeach()
list(GET ggml_version 0 ggml_major)
list(JOIN ggml_version "." ggml_version)

set(ggml_commit "")
if(EXISTS "${ANYGEMM_LLAMA_CPP}/.git")
  find_package(Git REQUIRED)
  execute_process(COMMAND "${GIT_EXECUTABLE}" -C "${ANYGEMM_LLAMA_CPP}" rev-parse HEAD
    OUTPUT_VARIABLE ggml_commit OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  if(EXISTS "${ANYGEMM_LLAMA_CPP}/.git/logs/HEAD")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${ANYGEMM_LLAMA_CPP}/.git/logs/HEAD")
  endif()
endif()

add_library(anygemm_ggml_headers INTERFACE)
target_include_directories(anygemm_ggml_headers SYSTEM INTERFACE "${ggml_folder}/include" "${ggml_folder}/src")

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" backend/*.cpp graph/*.cpp ops/*.cpp)
add_library(ggml-anygemm MODULE ${sources})
anygemm_own_target(ggml-anygemm)
anygemm_precompile(ggml-anygemm)
target_compile_definitions(ggml-anygemm PRIVATE VK_NO_PROTOTYPES ANYGEMM_GGML_VERSION="${ggml_version}")
set_source_files_properties(backend/compatibility.cpp PROPERTIES
  COMPILE_DEFINITIONS ANYGEMM_GGML_COMMIT="${ggml_commit}" SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(ggml-anygemm PRIVATE
  anygemm anygemm_ggml_kernels anygemm_ggml_headers Vulkan::Headers Threads::Threads ${CMAKE_DL_LIBS})

set(destination ${CMAKE_INSTALL_LIBDIR})
if(WIN32)
  include(ImportLibrary.cmake)
  anygemm_add_ggml_imports(ggml-anygemm "${ggml_folder}")
  # Named as ggml's own backends are, and kept beside libanygemm.dll.
  set_target_properties(ggml-anygemm PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  set(destination ${CMAKE_INSTALL_BINDIR})
elseif(APPLE)
  target_link_options(ggml-anygemm PRIVATE "LINKER:-undefined,dynamic_lookup")
  set_target_properties(ggml-anygemm PROPERTIES INSTALL_RPATH "@loader_path")
else()
  # A program that opens ggml privately, as language bindings do, lends its functions only to a plugin that names their
  # library. The checkout may not have been built, so an empty library supplies the name.
  file(CONFIGURE OUTPUT empty.c CONTENT "typedef int anygemm_nothing;\n")
  add_library(anygemm_ggml_name SHARED "${CMAKE_CURRENT_BINARY_DIR}/empty.c")
  set_target_properties(anygemm_ggml_name PROPERTIES OUTPUT_NAME ggml-base SOVERSION ${ggml_major}
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/name" EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(ggml-anygemm anygemm_ggml_name)
  target_link_options(ggml-anygemm PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
    "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:anygemm_ggml_name>,--pop-state")
  set_target_properties(ggml-anygemm PROPERTIES INSTALL_RPATH "$ORIGIN")
endif()

if(ANYGEMM_INSTALL)
  install(TARGETS ggml-anygemm LIBRARY DESTINATION ${destination})
endif()
