add_library(anygemm_tools_common STATIC markup.cpp output_file.cpp synced_file.cpp terminal.cpp)
anygemm_own_target(anygemm_tools_common)
target_link_libraries(anygemm_tools_common PUBLIC anygemm_core PRIVATE fmt::fmt-header-only)
anygemm_optimise_only(anygemm_tools_common)

if(ANYGEMM_BUILD_TOOLS)
  target_sources(anygemm_tools_common PRIVATE command.cpp report.cpp)
  target_link_libraries(anygemm_tools_common PRIVATE anygemm_managed nlohmann_json::nlohmann_json)

  # The command's parser, to which each tool adds its flags.cpp. The build runs it to make the man page, so it links
  # nothing but the core.
  add_library(anygemm_parser STATIC flag_values.cpp parser.cpp)
  anygemm_own_target(anygemm_parser)
  target_compile_definitions(anygemm_parser PUBLIC ANYGEMM_VERSION="${PROJECT_VERSION}")
  target_link_libraries(anygemm_parser PUBLIC anygemm_core PRIVATE CLI11::CLI11)
  anygemm_optimise_only(anygemm_parser)
  anygemm_precompile(anygemm_parser)
endif()
