# Writes STEM.spv as a string of 16-bit units, STEM.inc, and names that file in glslang's dependency list.
# Most words are small ids or the first of a short instruction, so the string is about half the size.
# modules.cpp reads it. A list of numbers would take many times as long to compile.
file(READ "${STEM}.spv" bytes HEX)
string(REGEX REPLACE "(..)(..)(..)(..)" "<\\4\\3\\2\\1>" words "${bytes}")
string(REGEX REPLACE "<0000([0-7]...)>" "%\\1" words "${words}")
string(REGEX REPLACE "<000([1-7])0([0-9a-e]..)>" "\n%+\\1\\2" words "${words}")
string(REGEX REPLACE "<(....)(....)>" "\n%ffff%\\1%\\2" words "${words}")
set(lengths 1 2 3 4 5 6 7)
set(flagged_lengths 9 a b c d e f)
foreach(length flagged IN ZIP_LISTS lengths flagged_lengths)
  string(REPLACE "+${length}" "${flagged}" words "${words}")
endforeach()
string(REPLACE "%" "\\x" words "${words}")
string(REPLACE "\n" "\"\nu\"" words "${words}")
file(WRITE "${STEM}.inc" "u\"${words}\"sv\n")

file(READ "${STEM}.raw.d" rule)
string(REPLACE ".raw.spv:" ".inc:" rule "${rule}")
file(WRITE "${STEM}.d" "${rule}")
