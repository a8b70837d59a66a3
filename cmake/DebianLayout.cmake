# CPack runs this on the staged files. For a .deb, it moves them to where Debian looks for them.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")

if(EXISTS "${share}/man/man1/anygemm.1")
  execute_process(COMMAND gzip --best --no-name "${share}/man/man1/anygemm.1" COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
endif()

set(doc "${share}/doc/anygemm")
file(READ "${doc}/NOTICES" notices)
file(APPEND "${doc}/LICENSE" "\n\n${notices}")
file(RENAME "${doc}/LICENSE" "${doc}/copyright")
file(REMOVE "${doc}/NOTICES")
