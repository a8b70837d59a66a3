add_library(anygemm_device STATIC choice.cpp quirks.cpp)
anygemm_own_target(anygemm_device)

# Apart, so that the library itself needs no JSON.
if(TARGET nlohmann_json::nlohmann_json)
  add_library(anygemm_device_json STATIC facts_json.cpp)
  anygemm_own_target(anygemm_device_json)
  anygemm_optimise_only(anygemm_device_json)
  target_link_libraries(anygemm_device_json PUBLIC anygemm_core anygemm_device nlohmann_json::nlohmann_json)
endif()
