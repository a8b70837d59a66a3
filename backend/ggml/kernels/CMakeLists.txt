# The plugin's own kernels. Each shader here becomes a module of the same name.
file(GLOB kernels CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.comp)
list(TRANSFORM kernels REPLACE "\\.comp$" "")
list(REMOVE_ITEM kernels gather_weights)
foreach(kernel IN LISTS kernels)
  anygemm_shader(${kernel} ${kernel}.comp INLINE)
endforeach()

# The levels batch and portable take those of portable/, and these a second time.
file(GLOB portable_kernels CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" portable/*.comp)
foreach(source IN LISTS portable_kernels ITEMS add_indexed.comp map.comp mix_experts.comp move_rows.comp rope.comp)
  get_filename_component(kernel ${source} NAME_WE)
  anygemm_shader(${kernel}_portable ${source} INLINE -DPORTABLE)
endforeach()

# This one has a module for each weight format of ggml's. The others have scales in arrays of their own.
anygemm_list_formats(formats)
list(FILTER formats EXCLUDE REGEX "^(w4|w8|fp8_.*)$")
foreach(format IN LISTS formats)
  anygemm_format_options(choice ${format})
  anygemm_shader(gather_${format} gather_weights.comp INLINE ${choice})
endforeach()
anygemm_module_store(anygemm_ggml_kernels ggml_modules)
