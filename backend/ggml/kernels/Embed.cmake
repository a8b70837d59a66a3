# Writes STEM.spv as a list of C literals.
file(READ "${STEM}.spv" bytes HEX)
string(REGEX REPLACE "(..)(..)(..)(..)" "0x\\4\\3\\2\\1,\n" words "${bytes}")
file(WRITE "${STEM}.inc" "${words}")
