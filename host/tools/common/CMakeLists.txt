add_library(anygemm_tools_common STATIC markup.cpp output_file.cpp synced_file.cpp terminal.cpp values.cpp)
anygemm_own_target(anygemm_tools_common)
target_link_libraries(anygemm_tools_common PUBLIC anygemm_core PRIVATE fmt::fmt-header-only)
anygemm_optimise_only(anygemm_tools_common)
