# Quick checks of what is shipped. .ci/check-install tries the ways of installing it, which takes longer.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(pytest "${Python3_EXECUTABLE}" -B -m pytest -q -rs -p no:cacheprovider)

add_test(NAME manual COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/test_manual.py")
set_tests_properties(manual PROPERTIES ENVIRONMENT
  "ANYGEMM_PROGRAM=$<TARGET_FILE:anygemm-cli>;ANYGEMM_MANUAL=${PROJECT_BINARY_DIR}/packaging")

add_test(NAME docs COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/test_docs.py")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_test(NAME abi COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/test_abi.py")
set_tests_properties(abi PROPERTIES ENVIRONMENT "CC=${CMAKE_C_COMPILER};ANYGEMM_LIBRARY=$<TARGET_FILE:anygemm>")

add_test(NAME search-paths COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/test_search_paths.py")
set_tests_properties(search-paths PROPERTIES ENVIRONMENT
  "ANYGEMM_FOLDERS=$<TARGET_FILE_DIR:anygemm>:$<TARGET_FILE_DIR:anygemm-cli>")

# It links the library's file rather than its target, which would bring today's header.
add_executable(anygemm-released-program released_program.c)
anygemm_own_target(anygemm-released-program)
set_target_properties(anygemm-released-program PROPERTIES C_STANDARD 99 BUILD_RPATH "$<TARGET_FILE_DIR:anygemm>")
target_include_directories(anygemm-released-program PRIVATE released/0.1.0)
target_link_libraries(anygemm-released-program PRIVATE "$<TARGET_FILE:anygemm>")
add_dependencies(anygemm-released-program anygemm)
anygemm_add_device_test(NAME released-program DRIVERS default lavapipe TARGET anygemm-released-program)

# .ci/check-install links this with the installed files. The target only gives the linter its flags.
add_library(anygemm-beside-loader OBJECT installed/beside_loader.cpp)
anygemm_own_target(anygemm-beside-loader)
target_link_libraries(anygemm-beside-loader PRIVATE anygemm::anygemm Vulkan::Headers)
set_target_properties(anygemm-beside-loader PROPERTIES EXCLUDE_FROM_ALL ON)

# Likewise: test_plugin_command.py compiles it.
add_library(anygemm-private-ggml OBJECT EXCLUDE_FROM_ALL private_ggml.c)
anygemm_own_target(anygemm-private-ggml)
