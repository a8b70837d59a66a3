# libanygemm.a: the shared library's objects, linked into a single one whose only global symbols are the API's.
# So nothing is compiled twice, and a program's own volk, allocator or Vulkan loader meets none of ours.

include(CheckLinkerFlag)
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF" AND CMAKE_OBJCOPY AND CMAKE_NM)
  check_linker_flag(CXX "LINKER:--force-group-allocation" ANYGEMM_LINKER_DISSOLVES_GROUPS)
endif()
if(NOT ANYGEMM_LINKER_DISSOLVES_GROUPS)
  message(STATUS "anygemm's static library is left out: it takes ELF objects, objcopy, and GNU ld or lld 19")
  return()
endif()

# Appends the archives that a target links, at any depth, to the caller's `archives`.
function(anygemm_collect_archives target)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  foreach(library IN LISTS libraries)
    if(TARGET "${library}" AND NOT library IN_LIST archives)
      get_target_property(type ${library} TYPE)
      if(type STREQUAL "STATIC_LIBRARY")
        list(APPEND archives ${library})
        anygemm_collect_archives(${library})
      endif()
    endif()
  endforeach()
  set(archives ${archives} PARENT_SCOPE)
endfunction()

function(anygemm_add_static_library)
  set(archives "")
  anygemm_collect_archives(anygemm)
  list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archive_files)

  # Only the flags that choose the processor and the linker suit a partial link. It must give machine code
  # even under link-time optimisation, because objcopy cannot edit bytecode.
  separate_arguments(compiler_arguments NATIVE_COMMAND "${CMAKE_CXX_COMPILER_ARG1}")
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_SHARED_LINKER_FLAGS}")
  list(FILTER flags INCLUDE REGEX "^(-m|-flto|-fuse-ld=|--target=)")
  if(CMAKE_CXX_COMPILER_TARGET)
    list(APPEND flags "--target=${CMAKE_CXX_COMPILER_TARGET}")
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags -flinker-output=nolto-rel)
  endif()

  # While inline functions stay in their groups, a program's link would keep its own copy of one and drop
  # ours, which no longer shares its name.
  set(object "${PROJECT_BINARY_DIR}/static/$<CONFIG>/anygemm.o")
  set(localise "${PROJECT_SOURCE_DIR}/cmake/LocaliseSymbols.cmake")
  add_custom_command(
    OUTPUT "${object}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${PROJECT_BINARY_DIR}/static/$<CONFIG>"
    COMMAND "${CMAKE_CXX_COMPILER}" ${compiler_arguments} ${flags} -r -nostdlib
            -Wl,--force-group-allocation -o "${object}.all" "$<TARGET_OBJECTS:anygemm>"
            -Wl,--start-group ${archive_files} -Wl,--end-group
    COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DOBJCOPY=${CMAKE_OBJCOPY}" "-DINPUT=${object}.all"
            "-DOUTPUT=${object}" "-DSTRIP=$<CONFIG:Release,MinSizeRel>" -P "${localise}"
    DEPENDS anygemm ${archives} "${localise}"
    COMMENT "Merging the objects of the static library"
    COMMAND_EXPAND_LISTS VERBATIM)

  add_library(anygemm_static STATIC "${object}")
  add_library(anygemm::anygemm_static ALIAS anygemm_static)
  # Called C, so that a project without C++ can link it. The C++ runtime is then named outright.
  set_target_properties(anygemm_static PROPERTIES
    OUTPUT_NAME anygemm LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(REMOVE_ITEM runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
  if(NOT ANYGEMM_ZSTD_SOURCE)
    list(APPEND runtime zstd)
  endif()
  target_link_libraries(anygemm_static INTERFACE ${runtime} ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS})
  target_include_directories(anygemm_static INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/backend/include>")
endfunction()

anygemm_add_static_library()
