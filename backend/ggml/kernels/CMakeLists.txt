# The plugin's own kernels.
foreach(kernel attention attention_merge finite_values map mix_experts move_rows norm rope softmax sort
    weighted_values)
  anygemm_shader(${kernel} ${kernel}.comp INLINE)
endforeach()
foreach(kernel attention attention_matrix)
  anygemm_shader(${kernel}_f16 ${kernel}.comp INLINE -DALL_F16 -DKEEPS_SUBNORMALS)
endforeach()
anygemm_shader(attention_matrix attention_matrix.comp INLINE -DKEEPS_SUBNORMALS)
anygemm_module_store(anygemm_ggml_kernels ggml_modules)
