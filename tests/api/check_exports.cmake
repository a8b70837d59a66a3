# Fails unless the symbols that LIBRARY exports are exactly the functions that the C headers in the folder
# HEADERS declare.
execute_process(COMMAND "${NM}" --dynamic --defined-only --format=just-symbols "${LIBRARY}"
  OUTPUT_VARIABLE exported COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${exported}")

file(GLOB files "${HEADERS}/*.h")
foreach(file IN LISTS files)
  file(READ "${file}" text)
  string(APPEND header "${text}")
endforeach()
string(REGEX MATCHALL "\nANYGEMM_API [^(]+" declared "${header}")
list(TRANSFORM declared REPLACE ".*[ \n]" "")

list(SORT exported)
list(SORT declared)
if(NOT declared OR NOT exported STREQUAL declared)
  message(FATAL_ERROR "Exported: ${exported}\nDeclared: ${declared}")
endif()
