# Sets `instruction_sets`, and NAME_flags for each. They mirror the table in cpu.c, and follow the
# compiler's target, which need not be the machine that it runs on.
include(CheckSymbolExists)

set(avx2_flags -mavx2 -mfma)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl)

if("x86_64" IN_LIST CMAKE_OSX_ARCHITECTURES AND "arm64" IN_LIST CMAKE_OSX_ARCHITECTURES)
    # A universal build compiles each file for both, and only one of them knows these flags.
    set(PYKERNELS_X86_64 TRUE)
    set(PYKERNELS_AARCH64 TRUE)
    list(TRANSFORM avx2_flags PREPEND "SHELL:-Xarch_x86_64 ")
    list(TRANSFORM avx512_flags PREPEND "SHELL:-Xarch_x86_64 ")
else()
    check_symbol_exists(__x86_64__ "" PYKERNELS_X86_64)
    check_symbol_exists(__aarch64__ "" PYKERNELS_AARCH64)
endif()

set(instruction_sets generic)
if(PYKERNELS_X86_64)
    list(APPEND instruction_sets avx2 avx512)
endif()
if(PYKERNELS_AARCH64)
    list(APPEND instruction_sets neon)
endif()
