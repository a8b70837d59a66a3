add_library(anygemm SHARED arguments.cpp boundary.cpp cpu.cpp embedded.cpp managed.cpp)
add_library(anygemm::anygemm ALIAS anygemm)
anygemm_own_target(anygemm)
set(include "${anygemm_SOURCE_DIR}/backend/include")
target_sources(anygemm PUBLIC FILE_SET HEADERS BASE_DIRS "${include}"
  FILES "${include}/anygemm.h" "${include}/anygemm.hpp" "${include}/anygemm_attention.h"
        "${include}/anygemm_convolution.h"
        "${include}/anygemm_fusion.h" "${include}/anygemm_kernel.h" "${include}/anygemm_portable.h"
        "${include}/anygemm_update.h")
target_compile_definitions(anygemm PRIVATE ANYGEMM_BUILDING ANYGEMM_VERSION_TEXT="${anygemm_VERSION}")
target_link_libraries(anygemm PRIVATE anygemm_managed anygemm_portable)
set_target_properties(anygemm PROPERTIES VERSION ${anygemm_VERSION} SOVERSION ${anygemm_VERSION_MAJOR})

# Hidden visibility alone would leave the standard library's template instances exported.
if(APPLE)
  target_link_options(anygemm PRIVATE "LINKER:-exported_symbol,_anygemm_*")
elseif(NOT WIN32)
  target_link_options(anygemm PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  # The names of internal functions would take a quarter of a megabyte.
  target_link_options(anygemm PRIVATE "$<$<CONFIG:Release,MinSizeRel>:LINKER:--strip-all>")
  set_target_properties(anygemm PROPERTIES LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endif()
