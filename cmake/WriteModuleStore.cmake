# Writes FUNCTION.cpp, a module store, from the .spv files in the current folder. MODULES lists them as FRAME:NAME,
# with commas between, and ENCODER is the program of host/spirv/encode_modules.cpp.
string(REPLACE "," ";" MODULES "${MODULES}")
set(frames "")
foreach(module IN LISTS MODULES)
  string(REGEX MATCH "^(.*):(.*)$" module "${module}")
  list(APPEND frames ${CMAKE_MATCH_1})
  list(APPEND ${CMAKE_MATCH_1}_names ${CMAKE_MATCH_2})
endforeach()
list(REMOVE_DUPLICATES frames)

set(arrays "")
set(rows "")
foreach(frame IN LISTS frames)
  set(encoded "${CMAKE_CURRENT_BINARY_DIR}/${FUNCTION}.frame")
  list(TRANSFORM ${frame}_names APPEND .spv OUTPUT_VARIABLE files)
  execute_process(COMMAND "${ENCODER}" "${encoded}" ${files} OUTPUT_VARIABLE offsets COMMAND_ERROR_IS_FATAL ANY)
  file(SIZE "${encoded}" encoded_bytes)
  # Level 9 is the highest that CMake 3.25 offers. Level 15 would save 1%.
  file(ARCHIVE_CREATE OUTPUT "${encoded}.zst" PATHS "${encoded}" FORMAT raw COMPRESSION Zstd COMPRESSION_LEVEL 9)
  file(READ "${encoded}.zst" bytes HEX)
  file(REMOVE "${encoded}" "${encoded}.zst")
  string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")
  string(APPEND arrays "constexpr unsigned char k_${frame}[] = {${bytes}};\n")

  foreach(name offset IN ZIP_LISTS ${frame}_names offsets)
    file(SHA1 "${name}.spv" hash)
    string(SUBSTRING "${hash}" 0 16 hash)
    string(APPEND rows "    {\"${name}\", k_${frame}, ${encoded_bytes}, ${offset}, 0x${hash}U},\n")
  endforeach()
endforeach()

file(WRITE "${FUNCTION}.cpp" "#include \"host/spirv/module_store.h\"
namespace anygemm::spirv {
namespace {
${arrays}constexpr StoredModule kModules[] = {
${rows}};
}
ModuleStore ${FUNCTION}() { return kModules; }
}
")
