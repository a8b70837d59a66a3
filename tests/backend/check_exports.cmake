# Fails unless the symbols that LIBRARY exports are exactly the functions that HEADER and the one that it
# includes declare.
execute_process(COMMAND "${NM}" --dynamic --defined-only --format=just-symbols "${LIBRARY}"
  OUTPUT_VARIABLE exported COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${exported}")

file(READ "${HEADER}" header)
cmake_path(REPLACE_FILENAME HEADER anygemm_update.h OUTPUT_VARIABLE included)
file(READ "${included}" updates)
string(APPEND header "${updates}")
string(REGEX MATCHALL "\nANYGEMM_API [^(]+" declared "${header}")
list(TRANSFORM declared REPLACE ".*[ \n]" "")

list(SORT exported)
list(SORT declared)
if(NOT declared OR NOT exported STREQUAL declared)
  message(FATAL_ERROR "Exported: ${exported}\nDeclared: ${declared}")
endif()
