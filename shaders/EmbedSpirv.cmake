# Writes STEM.spv as a list of C literals, STEM.inc, and names that file in glslang's dependency list.
file(READ "${STEM}.spv" bytes HEX)
string(REGEX REPLACE "(..)(..)(..)(..)" "0x\\4\\3\\2\\1,\n" words "${bytes}")
file(WRITE "${STEM}.inc" "${words}")

file(READ "${STEM}.raw.d" rule)
string(REPLACE ".raw.spv:" ".inc:" rule "${rule}")
file(WRITE "${STEM}.d" "${rule}")
