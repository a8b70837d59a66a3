# What `cmake --install` gives, beside the rules that the command and the plugins have in their own folders.
include(CMakePackageConfigHelpers)

set(packaging "${PROJECT_SOURCE_DIR}/packaging")
set(generated "${PROJECT_BINARY_DIR}/packaging")

# CMake before 3.23 ignores file sets in an installed package, so INCLUDES names their folder again.
install(TARGETS anygemm EXPORT anygemm FILE_SET HEADERS INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")

include(cmake/StaticLibrary.cmake)
if(TARGET anygemm_static)
  install(TARGETS anygemm_static EXPORT anygemm INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
endif()
if(TARGET anygemm_blas)
  install(TARGETS anygemm_blas EXPORT anygemm)
endif()

# CMake pads the search path of a file that it will edit at installation with empty entries, which the dynamic linker
# takes for the current folder. So these are built with their final one.
foreach(target anygemm anygemm_blas anygemm-cli ggml-anygemm)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  endif()
endforeach()
if(TARGET ggml-anygemm AND NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set_target_properties(ggml-anygemm PROPERTIES LIBRARY_OUTPUT_DIRECTORY "$<TARGET_FILE_DIR:anygemm>")
endif()

# The C API only grows, so any later release with the same soname will do.
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/anygemm")
write_basic_package_version_file("${generated}/anygemmConfigVersion.cmake" COMPATIBILITY SameMajorVersion)
install(EXPORT anygemm NAMESPACE anygemm:: FILE anygemmTargets.cmake DESTINATION "${package_folder}")
install(FILES "${packaging}/anygemmConfig.cmake" "${generated}/anygemmConfigVersion.cmake"
  DESTINATION "${package_folder}")

# Paths start from the file's own folder, so that they survive `--prefix` and the unpacking of a tarball.
function(anygemm_configure_pkg_config)
  set(prefix "${CMAKE_INSTALL_PREFIX}")
  if(NOT IS_ABSOLUTE "${CMAKE_INSTALL_LIBDIR}")
    cmake_path(RELATIVE_PATH prefix BASE_DIRECTORY "${prefix}/${CMAKE_INSTALL_LIBDIR}/pkgconfig")
    string(PREPEND prefix "\${pcfiledir}/")
  endif()
  cmake_path(APPEND libdir "\${prefix}" "${CMAKE_INSTALL_LIBDIR}")
  cmake_path(APPEND includedir "\${prefix}" "${CMAKE_INSTALL_INCLUDEDIR}")
  set(private_libraries "")
  if(TARGET anygemm_static)
    get_target_property(private_libraries anygemm_static INTERFACE_LINK_LIBRARIES)
    list(TRANSFORM private_libraries PREPEND -l REGEX "^[^-/]")
    list(JOIN private_libraries " " private_libraries)
  endif()
  configure_file("${packaging}/anygemm.pc.in" "${generated}/anygemm.pc" @ONLY)
endfunction()
anygemm_configure_pkg_config()
install(FILES "${generated}/anygemm.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

# host/tools/cli/write_manual.cpp makes these from the command's parser.
if(ANYGEMM_BUILD_TOOLS)
  install(FILES "${generated}/anygemm.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
  install(FILES "${generated}/anygemm.bash" RENAME anygemm
    DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
  install(FILES "${generated}/anygemm.zsh" RENAME _anygemm
    DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions")
  install(FILES "${generated}/anygemm.fish"
    DESTINATION "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d")
endif()

include(cmake/Notices.cmake)
anygemm_write_notices("${generated}/NOTICES")
install(FILES CHANGELOG.md LICENSE README.md "${generated}/NOTICES" TYPE DOC)
if(ANYGEMM_RUNTIME_NOTICES)
  install(FILES "${ANYGEMM_RUNTIME_NOTICES}" RENAME NOTICES-runtime TYPE DOC)
endif()
install(DIRECTORY docs TYPE DOC FILES_MATCHING PATTERN "*.md")
install(DIRECTORY examples TYPE DOC FILES_MATCHING PATTERN "*.c" PATTERN "*.cpp")

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Packages.cmake)
endif()
if(ANYGEMM_BUILD_TESTS)
  add_subdirectory(tests/packages)
endif()
