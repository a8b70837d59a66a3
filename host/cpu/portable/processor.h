// Defines ANYGEMM_X86 and ANYGEMM_NEON. The build reads it too, to choose the compiler's flags.
#pragma once

#if defined(__x86_64__) || defined(__i386__) || defined(_M_IX86) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define ANYGEMM_X86 1
#else
#define ANYGEMM_X86 0
#endif

// MSVC defines neither macro, and gets the plain code on arm64.
#if defined(__AARCH64EL__) && defined(__ARM_NEON)
#define ANYGEMM_NEON 1
#else
#define ANYGEMM_NEON 0
#endif
