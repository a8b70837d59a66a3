add_library(anygemm_tune STATIC
  attention_check.cpp attention_subject.cpp compilers.cpp contest.cpp gemm_subject.cpp journal.cpp kernel_runner.cpp
  models/gguf.cpp models/model.cpp models/model_needs.cpp need_subject.cpp neighbours.cpp proposer.cpp search.cpp
  suites.cpp table_file.cpp time_shares.cpp timer.cpp uneven_routing.cpp)
anygemm_own_target(anygemm_tune)
target_link_libraries(anygemm_tune PUBLIC anygemm_harness anygemm_tools_common)
anygemm_optimise_only(anygemm_tune attention_check.cpp models/gguf.cpp proposer.cpp)
anygemm_precompile(anygemm_tune)
target_compile_definitions(anygemm_tune PRIVATE ANYGEMM_VERSION_TEXT="${anygemm_VERSION}")

# The subcommand.
target_sources(anygemm_parser PRIVATE flags.cpp)
target_sources(anygemm_tune PRIVATE command.cpp)
target_link_libraries(anygemm_tune PRIVATE anygemm_parser fmt::fmt-header-only nlohmann_json::nlohmann_json)
