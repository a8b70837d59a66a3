# The parts that need no Vulkan device, which the tests use too.
add_library(anygemm_bench_method STATIC
  cases/job.cpp cases/lineup.cpp cases/short_suite.cpp method/timer.cpp report/summary.cpp)
anygemm_own_target(anygemm_bench_method)
target_link_libraries(anygemm_bench_method PUBLIC anygemm_harness anygemm_telemetry)

# A run on a Vulkan device, which `anygemm report` makes too.
add_library(anygemm_bench_run STATIC
  method/entrant.cpp modes/vulkan.cpp report/report.cpp report/speedups.cpp sides/cublas.cpp sides/device_side.cpp
  sides/read.cpp sides/ggml/$<IF:$<PLATFORM_ID:Linux>,peer.cpp,peer_absent.cpp>)
anygemm_own_target(anygemm_bench_run)
target_link_libraries(anygemm_bench_run
  PUBLIC anygemm_bench_method anygemm_tools_common
  PRIVATE anygemm_portable fmt::fmt-header-only nlohmann_json::nlohmann_json)
# The rest sets cases up and prints reports.
anygemm_optimise_only(anygemm_bench_run sides/device_side.cpp sides/cublas.cpp)
anygemm_precompile(anygemm_bench_run)

if(NOT ANYGEMM_BUILD_BENCH)
  return()
endif()

add_executable(anygemm-bench
  main.cpp options.cpp cases/attention_suites.cpp cases/suites.cpp modes/compile_only.cpp modes/cpu.cpp
  modes/study.cpp sides/cpu_side.cpp sides/ggml/backends.cpp sides/openblas.cpp)
anygemm_own_target(anygemm-bench)
target_link_libraries(anygemm-bench PRIVATE
  anygemm_bench_run anygemm_portable CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_subdirectory(compilers)
endif()
anygemm_optimise_only(anygemm-bench sides/cpu_side.cpp sides/openblas.cpp)
anygemm_precompile(anygemm-bench)

if(ANYGEMM_BUILD_BLAS)
  # It opens the library itself: linked, that would stand in front of the peer's own calls too.
  add_executable(anygemm-blas-bench blas/sweep.cpp)
  anygemm_own_target(anygemm-blas-bench)
  target_compile_definitions(anygemm-blas-bench PRIVATE ANYGEMM_BLAS_NAME="$<TARGET_SONAME_FILE_NAME:anygemm_blas>")
  target_link_libraries(anygemm-blas-bench PRIVATE anygemm_telemetry)
  set_target_properties(anygemm-blas-bench PROPERTIES BUILD_RPATH "$<TARGET_FILE_DIR:anygemm_blas>")
  add_dependencies(anygemm-blas-bench anygemm_blas)
endif()

if(UNIX)
  add_library(anygemm-c-calls MODULE python/c_calls.c)
  anygemm_own_target(anygemm-c-calls)
  set_target_properties(anygemm-c-calls PROPERTIES C_VISIBILITY_PRESET default)
  target_link_libraries(anygemm-c-calls PRIVATE anygemm::anygemm)
endif()

add_subdirectory(cost_model)

set(ANYGEMM_GGML_ROOT "" CACHE PATH
  "Builds the ggml peer against Debian's ggml packages, unpacked in this folder (/ if they are installed)")
if(NOT ANYGEMM_GGML_ROOT)
  return()
endif()

set(ggml_lib "${ANYGEMM_GGML_ROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
file(GLOB ggml_loader_name RELATIVE "${ggml_lib}" "${ggml_lib}/ld-linux*.so.*")
file(GLOB ggml_backend_name RELATIVE "${ggml_lib}" "${ggml_lib}/ggml/backends*/libggml-vulkan.so")
if(NOT ggml_loader_name OR NOT ggml_backend_name)
  message(FATAL_ERROR "${ggml_lib} lacks the C library's loader or ggml's Vulkan backend")
endif()

# That folder may hold another C library's headers as well, so ggml's are taken out of it.
file(GLOB ggml_headers "${ANYGEMM_GGML_ROOT}/usr/include/gg*.h")
file(COPY ${ggml_headers} DESTINATION "${CMAKE_CURRENT_BINARY_DIR}/ggml")

# Neither links ggml: the program loads the version that each backend needs, and then this module.
add_library(anygemm-bench-ggml-server MODULE sides/ggml/operations.cpp sides/ggml/server.cpp)
anygemm_own_target(anygemm-bench-ggml-server)
target_include_directories(anygemm-bench-ggml-server SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/ggml")
add_executable(anygemm-bench-ggml sides/ggml/program.cpp)
anygemm_own_target(anygemm-bench-ggml)
set_target_properties(anygemm-bench-ggml PROPERTIES SUFFIX .bin)
target_link_libraries(anygemm-bench-ggml PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(anygemm-bench-ggml anygemm-bench-ggml-server)
add_dependencies(anygemm-bench anygemm-bench-ggml)
if(TARGET ggml-anygemm)
  add_dependencies(anygemm-bench-ggml ggml-anygemm)
endif()

set(ggml_own_libraries
  "$<PATH:RELATIVE_PATH,$<TARGET_FILE_DIR:anygemm-bench-ggml-server>,$<TARGET_FILE_DIR:anygemm-bench-ggml>>")
file(READ sides/ggml/launcher.sh.in ggml_launcher)
string(CONFIGURE "${ggml_launcher}" ggml_launcher @ONLY)
file(GENERATE OUTPUT "$<TARGET_FILE_DIR:anygemm-bench-ggml>/anygemm-bench-ggml" CONTENT "${ggml_launcher}"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

if(ANYGEMM_INSTALL AND ANYGEMM_BUILD_TOOLS)
  # For `anygemm report`. The launcher above names this build's folders, so an installation has another.
  set(peer_folder "${CMAKE_INSTALL_LIBDIR}/anygemm/bench")
  install(TARGETS anygemm-bench-ggml anygemm-bench-ggml-server DESTINATION "${peer_folder}")
  install(PROGRAMS sides/ggml/installed_launcher.sh RENAME anygemm-bench-ggml DESTINATION "${peer_folder}")
endif()
