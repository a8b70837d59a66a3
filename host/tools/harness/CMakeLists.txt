# The tools' kernels have a store of their own, so that the library does not carry them.
anygemm_shader(compare compare.comp INLINE)
anygemm_shader(read read.comp INLINE)
anygemm_shader(probe ../conform/probe.comp INLINE)
# conform proves these of the llama.cpp plugin's kernels.
foreach(source map move_rows rope portable/norm portable/softmax portable/sort)
  get_filename_component(kernel ${source} NAME)
  anygemm_shader(${kernel}_portable ../../../backend/ggml/kernels/${source}.comp -DPORTABLE)
endforeach()
anygemm_module_store(anygemm_tool_shaders tool_modules)

add_library(anygemm_harness STATIC
  attention_workload.cpp case.cpp case_random.cpp comparison.cpp device_work.cpp far_apart.cpp gemm_workload.cpp harness.cpp host_inputs.cpp
  problems.cpp resident_case.cpp resident_fusion.cpp result_checker.cpp)
target_sources(anygemm_harness PRIVATE attention_case.cpp attention_runs.cpp guards.cpp)
anygemm_own_target(anygemm_harness)
target_link_libraries(anygemm_harness PUBLIC anygemm_managed anygemm_reference anygemm_tool_shaders)
anygemm_precompile(anygemm_harness)
