add_library(anygemm_soak STATIC
  conductor.cpp input_cache.cpp journal.cpp monitor.cpp recovery.cpp schedule.cpp sensors.cpp step_runner.cpp
  trial.cpp)
anygemm_own_target(anygemm_soak)
target_link_libraries(anygemm_soak
  PUBLIC anygemm_harness anygemm_telemetry anygemm_tools_common nlohmann_json::nlohmann_json Threads::Threads)
# The rest runs a few times a second.
anygemm_optimise_only(anygemm_soak trial.cpp)
anygemm_precompile(anygemm_soak)

# The subcommand.
target_sources(anygemm_parser PRIVATE flags.cpp)
target_sources(anygemm_soak PRIVATE command.cpp report/html.cpp report/report.cpp report/summary.cpp)
target_link_libraries(anygemm_soak PRIVATE anygemm_parser fmt::fmt-header-only)
