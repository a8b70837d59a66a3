add_library(anygemm_core STATIC files.cpp output_stream.cpp typed_text.cpp)
anygemm_own_target(anygemm_core)
target_compile_definitions(anygemm_core PUBLIC $<$<CXX_COMPILER_ID:MSVC>:_CRT_NONSTDC_NO_WARNINGS>)  # For close().
