cmake_minimum_required(VERSION 3.25)
project(anygemm
  VERSION 0.1.0
  DESCRIPTION "Matrix multiplication on any Vulkan GPU"
  LANGUAGES C CXX)

# A project that embeds this one gets the library alone.
option(ANYGEMM_BUILD_TOOLS "Build the anygemm command" ${PROJECT_IS_TOP_LEVEL})
option(ANYGEMM_BUILD_BENCH "Build anygemm-bench" ${PROJECT_IS_TOP_LEVEL})
option(ANYGEMM_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(ANYGEMM_BUILD_TESTS "Build the tests, and with them everything above" ${PROJECT_IS_TOP_LEVEL})
# It stands in front of another BLAS by the rules of ELF's dynamic linker, and reads the low halves of its integers.
include(CMakeDependentOption)
cmake_dependent_option(ANYGEMM_BUILD_BLAS "Build libanygemm_blas.so" ${PROJECT_IS_TOP_LEVEL}
  "UNIX;NOT APPLE;CMAKE_SIZEOF_VOID_P EQUAL 8;CMAKE_CXX_BYTE_ORDER STREQUAL LITTLE_ENDIAN" OFF)
option(ANYGEMM_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
set(ANYGEMM_WARNINGS_AS_ERRORS OFF CACHE STRING "Fail the build on a warning: ON, OFF, or AUTO for CI's compiler only")
set(ANYGEMM_LLAMA_CPP "" CACHE PATH "Builds the ggml backend plugin for the llama.cpp checkout in this folder")

if(ANYGEMM_BUILD_TESTS)
  set(ANYGEMM_BUILD_TOOLS ON)
  set(ANYGEMM_BUILD_BENCH ON)
  set(ANYGEMM_BUILD_EXAMPLES ON)
endif()

include(GNUInstallDirs)
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  # bin/ and lib/ may be copied together to another folder or machine.
  set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
endif()

include(cmake/OwnTarget.cmake)
include(cmake/Dependencies.cmake)
include(cmake/HostPrograms.cmake)
include(cmake/Shaders.cmake)

if(ANYGEMM_BUILD_TESTS)
  enable_testing()
  include(cmake/DeviceTests.cmake)
endif()

foreach(folder shaders host backend/api)
  add_subdirectory(${folder})
endforeach()
if(ANYGEMM_BUILD_BLAS)
  add_subdirectory(backend/blas)
endif()
if(ANYGEMM_INSTALL AND ANYGEMM_BUILD_TOOLS AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(ANYGEMM_HAS_PLUGIN_KIT ON)
endif()
if(ANYGEMM_LLAMA_CPP OR ANYGEMM_HAS_PLUGIN_KIT)
  add_subdirectory(backend/ggml)
endif()
if(SKBUILD OR (ANYGEMM_BUILD_BENCH AND UNIX))
  add_subdirectory(backend/python)
endif()
if(ANYGEMM_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(ANYGEMM_BUILD_TOOLS OR ANYGEMM_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(ANYGEMM_BUILD_TESTS)
  add_subdirectory(tests)
endif()

if(ANYGEMM_INSTALL)
  include(cmake/Install.cmake)
endif()
