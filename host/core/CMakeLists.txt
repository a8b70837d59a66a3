add_library(anygemm_core STATIC files.cpp output_stream.cpp typed_text.cpp)
anygemm_own_target(anygemm_core)
