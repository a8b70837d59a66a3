# With AUTO, the compiler decides rather than the script that configures: all scripts then compile with the same flags
# and share their objects, and a warning does not stop a compiler that we have not tried.
if(ANYGEMM_WARNINGS_AS_ERRORS STREQUAL "AUTO")
  string(COMPARE EQUAL "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_SYSTEM_PROCESSOR}"
    "GNU 12.2.0 x86_64" ANYGEMM_WARNINGS_AS_ERRORS)
endif()

# Gives a target of this project its language level, include root, visibility and warnings.
function(anygemm_own_target target)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 11
    C_EXTENSIONS OFF
    CXX_STANDARD 20
    CXX_STANDARD_REQUIRED ON
    CXX_EXTENSIONS OFF
    CXX_SCAN_FOR_MODULES OFF
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    COMPILE_WARNING_AS_ERROR ${ANYGEMM_WARNINGS_AS_ERRORS})
  target_include_directories(${target} PRIVATE "${anygemm_SOURCE_DIR}")
  if(MSVC)
    target_compile_options(${target} PRIVATE /W4 /permissive- /utf-8)
    target_compile_definitions(${target} PRIVATE NOMINMAX _CRT_SECURE_NO_WARNINGS)
  else()
    # Vulkan's structs are filled by naming a few fields and leaving the rest zero.
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
    # Inputs that the host prepares for portable kernels, and the planner's costs, must round as they do on x86-64,
    # whose baseline has no fused multiply-add.
    if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
      target_compile_options(${target} PRIVATE -ffp-contract=off)
    endif()
    # g++ 12 sees an overlap in every optimised "text" + std::string (GCC bug 105329).
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
      target_compile_options(${target} PRIVATE -Wno-restrict -Wno-stringop-overflow)
    elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      # g++ 14 takes a long std::string for a short one, and then sees an overrun of its inner buffer.
      target_compile_options(${target} PRIVATE -Wno-array-bounds)
    endif()
  endif()
endfunction()

set(ANYGEMM_STANDARD_HEADERS <algorithm> <array> <atomic> <chrono> <cmath> <condition_variable> <filesystem>
  <fstream> <functional> <map> <memory> <mutex> <optional> <set> <span> <sstream> <string> <thread> <variant>
  <vector>)

# anygemm_precompile(TARGET [HEADER...]): has a target of many files read the standard headers, and these, once.
# The linter reads each file without them, and so finds a missing include.
function(anygemm_precompile target)
  target_precompile_headers(${target} PRIVATE ${ANYGEMM_STANDARD_HEADERS} ${ARGN})
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_source_file_property(options "${source}" COMPILE_OPTIONS)
    if(options)
      set_source_files_properties("${source}" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

# anygemm_optimise_only(TARGET [SOURCE...]): for a target whose time is not spent in its other files, where
# optimising templates would take most of the build.
function(anygemm_optimise_only target)
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE -O0)
    if(ARGN)
      set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O2>")
    endif()
  endif()
endfunction()
