# The C core, and in csrc/api the library that is made of it. They need no Python;
# setup.py adds the extension modules.
cmake_minimum_required(VERSION 3.25)
project(pykernels VERSION 0.1.0 LANGUAGES C)

set(PYKERNELS_OPTIMISE -O3 CACHE STRING "The optimisation flag, which overrides CFLAGS")
set(PYKERNELS_LIBOMP "" CACHE PATH "On macOS, the one prefix under which to look for libomp")
set(PYKERNELS_PYTHON_HEADERS "" CACHE STRING "Python's and NumPy's include folders")
set(PYKERNELS_MODULE_SUFFIX .abi3.so CACHE STRING "That of the extension modules' files")
option(PYKERNELS_TESTS "Build the C tests" OFF)
option(PYKERNELS_FUZZER "Build the fuzzer, with clang and -fsanitize=fuzzer-no-link" OFF)

# ISO C, in which GCC fuses a multiplication and an addition only where a flag allows it.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Python's own flags have -fwrapv, which sways what is fused, and so the last bits: always give it.
add_compile_options(${PYKERNELS_OPTIMISE} -fwrapv -fno-math-errno -Wall -Wextra)
include_directories(csrc)
if(NOT APPLE) # where libSystem has them all
    set(system_libraries -pthread m ${CMAKE_DL_LIBS})
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} csrc/*.c)
list(FILTER sources EXCLUDE REGEX "^csrc/(api/|python/|[a-z]+/kernels/|cpu/openmp\\.c)")
add_library(common OBJECT ${sources})
set(core_objects $<TARGET_OBJECTS:common>)

# The CPU's kernels are compiled once for each instruction set and scalar type.
include(csrc/cpu/instruction_sets.cmake)
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS csrc/cpu/kernels/*.c)
set_source_files_properties(csrc/cpu/kernels/folded.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
foreach(isa IN LISTS instruction_sets)
    foreach(type RANGE 3)
        set(variant kernels_${isa}_${type})
        add_library(${variant} OBJECT ${kernels})
        target_compile_definitions(${variant} PRIVATE PK_ISA=${isa} PK_TYPE_ID=${type})
        target_compile_options(${variant} PRIVATE -ffp-contract=fast ${${isa}_flags})
        list(APPEND core_objects $<TARGET_OBJECTS:${variant}>)
    endforeach()
endforeach()
add_library(pykernels_core STATIC EXCLUDE_FROM_ALL ${core_objects})
target_link_libraries(pykernels_core PUBLIC ${system_libraries})

# OpenMP's launcher is a library apart, so that a missing runtime costs only that back end.
include(csrc/cpu/openmp.cmake)
if(why_no_openmp)
    message(WARNING "${why_no_openmp}")
else()
    add_library(pykernels_openmp STATIC csrc/cpu/openmp.c)
    target_compile_options(pykernels_openmp PUBLIC ${openmp_compile_flags})
    target_link_libraries(pykernels_openmp PUBLIC ${openmp_link_flags} ${system_libraries})
endif()

add_subdirectory(csrc/api)
if(PYKERNELS_PYTHON_HEADERS)
    add_subdirectory(csrc/python)
endif()
if(PYKERNELS_TESTS)
    add_subdirectory(tests/c)
endif()
if(PYKERNELS_FUZZER)
    add_executable(fuzzer tests/fuzz/entries.c)
    target_link_libraries(fuzzer PRIVATE pykernels_core -fsanitize=fuzzer)
endif()
