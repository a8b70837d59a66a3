find_package(Threads REQUIRED)

add_library(anygemm_reference STATIC
  attention.cpp attention_data.cpp check.cpp codebook_formats.cpp convert.cpp convolution_sample.cpp epilogue.cpp
  fill.cpp formats.cpp fusion_sample.cpp
  panel.cpp gemm.cpp random.cpp screen.cpp stored.cpp tile.cpp tolerance.cpp weight_errors.cpp)
anygemm_own_target(anygemm_reference)
target_link_libraries(anygemm_reference PUBLIC anygemm_ops Threads::Threads)

# Most of a test's time goes to the reference, so debug builds optimise it too. A fused multiply-add would
# spoil the compensated sums.
if(NOT MSVC)
  target_compile_options(anygemm_reference PRIVATE -O2 -ftree-vectorize -fno-fast-math -ffp-contract=off)
endif()
