# Defines anygemm::anygemm, the shared library, and on Linux anygemm::anygemm_static and anygemm::blas.
# None of them needs another package.
include("${CMAKE_CURRENT_LIST_DIR}/anygemmTargets.cmake")

foreach(_anygemm_component IN LISTS anygemm_FIND_COMPONENTS)
  if(anygemm_FIND_REQUIRED_${_anygemm_component})
    set(anygemm_FOUND FALSE)
    set(anygemm_NOT_FOUND_MESSAGE "anygemm has no components, but ${_anygemm_component} was asked for")
  endif()
endforeach()
unset(_anygemm_component)
