# The plugin's own kernels. Each shader here becomes a module of the same name.
file(GLOB kernels CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.comp)
list(TRANSFORM kernels REPLACE "\\.comp$" "")
foreach(kernel IN LISTS kernels)
  anygemm_shader(${kernel} ${kernel}.comp INLINE)
endforeach()
anygemm_module_store(anygemm_ggml_kernels ggml_modules)
