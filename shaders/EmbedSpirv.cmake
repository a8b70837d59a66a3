# Writes STEM.spv as a list of 16-bit C literals, STEM.inc, and names that file in glslang's dependency list.
# Most words are small ids or the first of a short instruction, so the list is about half the size.
# modules.cpp reads it.
file(READ "${STEM}.spv" bytes HEX)
string(REGEX REPLACE "(..)(..)(..)(..)" "<\\4\\3\\2\\1>" words "${bytes}")
string(REGEX REPLACE "<0000([0-7]...)>" "0x\\1," words "${words}")
string(REGEX REPLACE "<000([1-7])0([0-9a-e]..)>" "\n0x8000|0x\\1\\2," words "${words}")
string(REGEX REPLACE "<(....)(....)>" "\n0xffff,0x\\1,0x\\2," words "${words}")
file(WRITE "${STEM}.inc" "${words}")

file(READ "${STEM}.raw.d" rule)
string(REPLACE ".raw.spv:" ".inc:" rule "${rule}")
file(WRITE "${STEM}.d" "${rule}")
