# Guarded, poisoned products, which the portability suite and the tests share.
add_library(anygemm_cases STATIC EXCLUDE_FROM_ALL
  case.cpp case_random.cpp far_apart.cpp problems.cpp resident_case.cpp)
anygemm_own_target(anygemm_cases)
target_link_libraries(anygemm_cases PUBLIC anygemm_reference anygemm_runtime)
