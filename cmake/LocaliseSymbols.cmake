# Moves the object INPUT to OUTPUT, with every symbol that it defines made local except anygemm_*. With STRIP,
# the names that no relocation needs go too.

# g++ gives the static data of templates a "unique" binding, which objcopy localises only once it is weak.
execute_process(COMMAND "${NM}" --defined-only "${INPUT}" OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " u [^\n]+" weaken "${symbols}")
list(TRANSFORM weaken REPLACE "^ u " "--weaken-symbol=")
execute_process(COMMAND "${OBJCOPY}" ${weaken} "${INPUT}" COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${OBJCOPY}" --wildcard "--keep-global-symbol=anygemm_*" "${INPUT}"
  COMMAND_ERROR_IS_FATAL ANY)
if(STRIP)
  execute_process(COMMAND "${OBJCOPY}" --strip-unneeded "${INPUT}" COMMAND_ERROR_IS_FATAL ANY)
endif()
file(RENAME "${INPUT}" "${OUTPUT}")
