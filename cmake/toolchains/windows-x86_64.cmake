# For 64-bit Windows, with Debian's g++-mingw-w64-x86-64-posix. Its win32 sibling lacks std::thread.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)

# Windows does not have MinGW's runtime libraries, so they are linked in, and their notices are installed.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
set(CMAKE_SHARED_LINKER_FLAGS_INIT -static)
set(CMAKE_MODULE_LINKER_FLAGS_INIT -static)
set(ANYGEMM_RUNTIME_NOTICES /usr/share/doc/mingw-w64-common/copyright
  CACHE FILEPATH "The notices of MinGW-w64's runtime")

set(CMAKE_FIND_ROOT_PATH /usr/x86_64-w64-mingw32)
include("${CMAKE_CURRENT_LIST_DIR}/SearchPaths.cmake")
