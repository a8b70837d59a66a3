# What anygemm-plugin needs in order to build the plugin with a C++ compiler alone: the plugin's sources, the headers
# that they include but for ggml's, and its compiled kernels.
set(kit "${CMAKE_INSTALL_LIBDIR}/anygemm/ggml")

foreach(folder LIBDIR INCLUDEDIR)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${folder} BASE_DIRECTORY "${CMAKE_INSTALL_FULL_BINDIR}"
    OUTPUT_VARIABLE relative_${folder})
endforeach()
set(archives anygemm_ggml_kernels anygemm_module_store)
if(ANYGEMM_ZSTD_SOURCE)
  list(APPEND archives anygemm_zstd)
  set(zstd_option -lanygemm_zstd)
else()
  set(zstd_option -l:libzstd.so.1)
endif()
configure_file(anygemm-plugin.in anygemm-plugin @ONLY)
install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/anygemm-plugin" TYPE BIN)
install(TARGETS ${archives} ARCHIVE DESTINATION "${kit}")

install(FILES probe.cpp ../exports.map DESTINATION "${kit}")
install(DIRECTORY ../backend ../graph ../ops DESTINATION "${kit}/backend/ggml")
install(DIRECTORY ../kernels/interfaces DESTINATION "${kit}/backend/ggml/kernels")
foreach(header core/arithmetic core/environment core/hash core/parallel core/text core/utf8_paths spirv/module_store)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES "${anygemm_SOURCE_DIR}/host/${header}.h" DESTINATION "${kit}/host/${folder}")
endforeach()
cmake_path(GET ANYGEMM_VULKAN_HEADER PARENT_PATH vulkan_folder)
install(FILES "${ANYGEMM_VULKAN_HEADER}" "${vulkan_folder}/vk_platform.h" DESTINATION "${kit}/vulkan")
install(DIRECTORY "${vulkan_folder}/../vk_video" DESTINATION "${kit}")

# So that the build and the linter see it.
add_library(anygemm_ggml_probe OBJECT probe.cpp)
anygemm_own_target(anygemm_ggml_probe)
