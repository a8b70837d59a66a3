# Each folder may use those before it.
foreach(folder core device spirv plan ops cpu/reference cpu/portable embedded managed)
  add_subdirectory(${folder})
endforeach()
if(ANYGEMM_BUILD_TOOLS OR ANYGEMM_BUILD_BENCH)
  add_subdirectory(tools)
endif()
