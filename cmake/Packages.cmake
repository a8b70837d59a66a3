# CPack's settings: an archive, and on Debian and its relatives a .deb.

set(CPACK_PACKAGE_VENDOR "The anygemm authors")
set(CPACK_PACKAGE_CONTACT "The anygemm authors <maintainers@anygemm.invalid>")
set(CPACK_PACKAGE_DESCRIPTION [[
anygemm multiplies f32, f16, bf16, f64, int8 and quantized matrices through
Vulkan, on matrix units where a GPU has them. It keeps every submission short,
and can give the same bits on every device.

This package holds the libraries, their headers and the anygemm command.]])
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
string(TOLOWER "anygemm-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" CPACK_PACKAGE_FILE_NAME)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
# Whatever the umask of the one who packs.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "/\\.deps(/|$)" "/__pycache__/" "^${PROJECT_SOURCE_DIR}/build[^/]*/")

if(WIN32)
  set(CPACK_GENERATOR ZIP)
else()
  set(CPACK_GENERATOR TGZ)
endif()

# dpkg-shlibdeps knows only the libraries of the system that it runs on.
find_program(ANYGEMM_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(ANYGEMM_DPKG_SHLIBDEPS AND CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(TARGET anygemm_ggml_name)
  # The plugin's ggml comes with the program that loads it, so it is no dependency of the package.
  get_target_property(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS anygemm_ggml_name LIBRARY_OUTPUT_DIRECTORY)
endif()
# The loader is opened at run time, so no binary names it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libvulkan1)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "mesa-vulkan-drivers | vulkan-icd")

# Unless it is given scripts, CPack writes two that call ldconfig, where Debian wants a trigger.
set(control "${PROJECT_BINARY_DIR}/packaging/debian")
file(CONFIGURE OUTPUT "${control}/triggers" CONTENT "activate-noawait ldconfig\n")
foreach(script postinst postrm)
  file(CONFIGURE OUTPUT "${control}/${script}" CONTENT "#!/bin/sh\nset -e\n# The trigger does all that is needed.\n")
endforeach()
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${control}/triggers" "${control}/postinst" "${control}/postrm")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/cmake/DebianLayout.cmake")

include(CPack)
