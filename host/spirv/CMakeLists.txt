anygemm_host_program(anygemm-encode-modules SOURCES encode_modules.cpp module_encoding.cpp)

add_library(anygemm_module_store STATIC module_encoding.cpp module_store.cpp)
anygemm_own_target(anygemm_module_store)
target_link_libraries(anygemm_module_store PRIVATE anygemm_zstd)

add_library(anygemm_spirv STATIC inspection.cpp instructions.cpp prune.cpp rewrites.cpp word_pairs.cpp)
anygemm_own_target(anygemm_spirv)
