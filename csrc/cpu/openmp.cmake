# Sets `openmp_compile_flags`, `openmp_link_flags` and `openmp_libraries`; or else
# `why_no_openmp`: one sentence, for
# `backends()` to show. FindOpenMP gives no reason, and remembers a failure after its cure.

set(openmp_program [[
#ifndef _OPENMP
#error the compiler ignores the OpenMP flag
#endif
#include <omp.h>
int main(void)
{
    int sum = 0;
#pragma omp parallel reduction(+ : sum)
    sum += omp_get_thread_num();
    return sum;
}
]])

# Keeps the first flags that link the program, and until then the first complaint.
function(try_openmp compile_flags link_flags)
    if(openmp_link_flags)
        return()
    endif()
    try_compile(links SOURCE_FROM_VAR probe.c openmp_program NO_CACHE OUTPUT_VARIABLE output
        COMPILE_DEFINITIONS ${compile_flags} LINK_LIBRARIES ${link_flags})
    if(links)
        set(openmp_compile_flags ${compile_flags} PARENT_SCOPE)
        set(openmp_link_flags ${link_flags} PARENT_SCOPE)
    elseif(NOT openmp_complaint)
        string(REGEX REPLACE "[^ \n]*/TryCompile-[^/]*/" "" output "${output}")
        string(REGEX MATCH "[^\n]*(error:|cannot find|undefined)[^\n]*" complaint "${output}")
        set(openmp_complaint " (${complaint})" PARENT_SCOPE)
    endif()
endfunction()

# Apple's driver refuses -fopenmp and has no runtime, but the compiler behind it obeys.
if(APPLE AND CMAKE_C_COMPILER_ID MATCHES Clang)
    set(prefixes ${PYKERNELS_LIBOMP})
    if(NOT prefixes)
        set(homebrew $ENV{HOMEBREW_PREFIX} /opt/homebrew /usr/local)
        list(TRANSFORM homebrew APPEND /opt/libomp)
        set(prefixes $ENV{CONDA_PREFIX} ${CMAKE_PREFIX_PATH} ${homebrew} /opt/local)
    endif()
    foreach(prefix IN LISTS prefixes)
        foreach(folder "" /libomp) # the second is MacPorts' layout
            set(lib ${prefix}/lib${folder})
            if(EXISTS ${lib}/libomp.dylib)
                try_openmp("-Xpreprocessor;-fopenmp;-isystem${prefix}/include${folder}"
                    "${lib}/libomp.dylib;-Wl,-rpath,${lib}")
            endif()
        endforeach()
    endforeach()
endif()

# The compiler's own runtime. An rpath leads the loader, and the bundler, to one that is outside
# the system's folders.
set(runtime libgomp${CMAKE_SHARED_LIBRARY_SUFFIX})
if(CMAKE_C_COMPILER_ID MATCHES Clang)
    set(runtime libomp${CMAKE_SHARED_LIBRARY_SUFFIX})
endif()
separate_arguments(arguments UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
execute_process(COMMAND ${CMAKE_C_COMPILER} ${arguments} -print-file-name=${runtime}
    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set(rpath "")
if(IS_ABSOLUTE "${runtime}")
    file(REAL_PATH ${runtime} runtime)
    cmake_path(GET runtime PARENT_PATH lib)
    if(NOT lib MATCHES "^(/usr)?/lib")
        set(rpath -Wl,-rpath,${lib})
    endif()
endif()
set(openmp_libraries ${openmp_link_flags})
try_openmp(-fopenmp "-fopenmp;${rpath}")

# -fopenmp means another runtime to another compiler, so a program is given this one by its name.
if(openmp_link_flags AND NOT openmp_libraries)
    set(name gomp)
    if(CMAKE_C_COMPILER_ID MATCHES Clang)
        set(name omp)
        file(REAL_PATH ${CMAKE_C_COMPILER} compiler)
        cmake_path(GET compiler PARENT_PATH bin)
        find_path(folder libomp${CMAKE_SHARED_LIBRARY_SUFFIX} HINTS ${lib} ${bin}/../lib NO_CACHE)
    endif()
    set(openmp_libraries -l${name} ${rpath})
    if(folder)
        list(PREPEND openmp_libraries -L${folder} -Wl,-rpath,${folder})
    elseif(rpath)
        list(PREPEND openmp_libraries -L${lib})
    endif()
    try_compile(links SOURCE_FROM_VAR probe.c openmp_program NO_CACHE
        COMPILE_DEFINITIONS ${openmp_compile_flags} LINK_LIBRARIES ${openmp_libraries})
    if(NOT links)
        set(openmp_libraries ${openmp_link_flags})
    endif()
endif()

if(NOT openmp_link_flags)
    cmake_path(GET CMAKE_C_COMPILER FILENAME compiler)
    string(CONCAT why_no_openmp "pykernels was built without OpenMP, because ${compiler} "
        "could not compile and link an OpenMP program${openmp_complaint}.")
endif()
