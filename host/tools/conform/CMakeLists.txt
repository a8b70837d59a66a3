add_library(anygemm_conform STATIC EXCLUDE_FROM_ALL
  check.cpp checks/arithmetic_checks.cpp checks/attention_checks.cpp checks/attention_families.cpp
  checks/attention_order_checks.cpp checks/attention_problems.cpp checks/fault_checks.cpp checks/fusion_checks.cpp
  checks/gemv_checks.cpp checks/kernel_checks.cpp checks/kernel_paths.cpp checks/operation_checks.cpp
  checks/plugin_kernels.cpp checks/portable_checks.cpp checks/portable_operation_checks.cpp mask.cpp results_json.cpp
  session.cpp speed.cpp suite.cpp supervisor.cpp worker.cpp
  $<IF:$<BOOL:${WIN32}>,process_windows.cpp,process_posix.cpp>)
anygemm_own_target(anygemm_conform)
target_link_libraries(anygemm_conform
  PUBLIC anygemm_harness
  PRIVATE anygemm_bench_run anygemm_device_json anygemm_portable_cases Threads::Threads)

# A run's time goes on the driver's compiler and on the reference, not here.
anygemm_optimise_only(anygemm_conform)
anygemm_precompile(anygemm_conform)

# The subcommands `conform` and `report`.
target_sources(anygemm_parser PRIVATE flags.cpp)
target_sources(anygemm_conform PRIVATE
  anonymise.cpp command.cpp peer_program.cpp report/comparison.cpp report/html.cpp report/junit.cpp report/print.cpp
  report/speed.cpp)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY "${CMAKE_INSTALL_FULL_BINDIR}" OUTPUT_VARIABLE libdir)
target_compile_definitions(anygemm_conform PRIVATE ANYGEMM_LIBDIR_FROM_BINDIR="${libdir}")
target_link_libraries(anygemm_conform PRIVATE anygemm_parser anygemm_tools_common fmt::fmt-header-only)
