# These run Debian's llama.cpp, so they need the plugin to be built for that, as scripts/test builds it.
set(llama "${anygemm_SOURCE_DIR}/.deps/llama")
if(NOT ANYGEMM_LLAMA_CPP)
  return()
endif()
file(REAL_PATH "${llama}" packaged)
file(REAL_PATH "${ANYGEMM_LLAMA_CPP}" chosen)
if(NOT chosen STREQUAL packaged)
  return()
endif()

# A program of its own, because it links ggml and stands between the plugin and anygemm.
add_executable(anygemm-ggml-tests attention_test.cpp graph_test.cpp host_memory_test.cpp layers_test.cpp
  models_test.cpp operations_test.cpp plugin_test.cpp range_test.cpp spy.cpp)
anygemm_own_target(anygemm-ggml-tests)
file(GLOB ggml_libraries "${llama}/libraries/libggml*.so.[0-9]")
target_link_libraries(anygemm-ggml-tests PRIVATE
  Catch2::Catch2WithMain anygemm anygemm_spirv anygemm_ggml_headers Vulkan::Headers nlohmann_json::nlohmann_json
  ${ggml_libraries} ${CMAKE_DL_LIBS})
target_link_options(anygemm-ggml-tests PRIVATE LINKER:--allow-shlib-undefined,--no-as-needed)
anygemm_optimise_only(anygemm-ggml-tests)
set_target_properties(anygemm-ggml-tests PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(anygemm-ggml-tests ggml-anygemm)

add_executable(anygemm-logits logits.cpp)
anygemm_own_target(anygemm-logits)
file(GLOB llama_library "${llama}/libraries/libllama.so.[0-9]")
target_include_directories(anygemm-logits SYSTEM PRIVATE "${llama}/usr/include")
target_link_libraries(anygemm-logits PRIVATE anygemm_ggml_headers ${llama_library} ${ggml_libraries})
target_link_options(anygemm-logits PRIVATE LINKER:--allow-shlib-undefined)

if(NOT "lavapipe" IN_LIST ANYGEMM_TEST_DRIVERS OR NOT "swiftshader" IN_LIST ANYGEMM_TEST_DRIVERS)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# lavapipe compiles in half the time when LLVM does not optimise.
set(environment GALLIVM_PERF=nopt ANYGEMM_VALIDATION=1 "ANYGEMM_PLUGIN=$<TARGET_FILE:ggml-anygemm>"
  "ANYGEMM_LOGITS=$<TARGET_FILE:anygemm-logits>" "ANYGEMM_PROGRAM=$<TARGET_FILE:anygemm-cli>")

function(add_plugin_test name drivers tests labels)
  add_test(NAME ${name}
    COMMAND "${anygemm_SOURCE_DIR}/scripts/llama" --plugin $<TARGET_FILE:ggml-anygemm> --driver ${drivers}
            $<TARGET_FILE:anygemm-ggml-tests> "${tests}" --min-duration 3)
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" ENVIRONMENT "${environment}")
endfunction()

add_plugin_test(ggml-plugin lavapipe,swiftshader "~[wide]" lavapipe)
add_plugin_test(ggml-plugin-wide lavapipe,swiftshader "[wide]" "lavapipe;wide")
# A cost starts a long test early, rather than leave it to run alone at the end.
set_tests_properties(ggml-plugin ggml-plugin-wide PROPERTIES COST 100)
foreach(driver lavapipe-flush lavapipe-flush-default)
  if(driver IN_LIST ANYGEMM_TEST_DRIVERS)
    add_dependencies(anygemm-ggml-tests anygemm_flush_layer)
    add_plugin_test(ggml-plugin-subnormals.${driver} ${driver} "[subnormals]" ${driver})
    set_property(TEST ggml-plugin-subnormals.${driver} APPEND PROPERTY
      ENVIRONMENT "ANYGEMM_LAYER_FOLDER=$<TARGET_FILE_DIR:anygemm_flush_layer>")
  endif()
endforeach()

set(pytest "${Python3_EXECUTABLE}" -B -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME llama-determinism COMMAND ${pytest} -k "test_determinism and not exhaustive")
set_tests_properties(llama-determinism PROPERTIES LABELS "lavapipe;wide" ENVIRONMENT "${environment}" COST 500)
add_test(NAME llama-exhaustive COMMAND ${pytest} -k exhaustive)
set_tests_properties(llama-exhaustive PROPERTIES LABELS "lavapipe;exhaustive" ENVIRONMENT "${environment}")

add_test(NAME llama COMMAND ${pytest} -k "not test_determinism and not exhaustive")
set_tests_properties(llama PROPERTIES LABELS "lavapipe;wide" ENVIRONMENT "${environment}" COST 1000)
