# The driver of the C tests. Its arguments are an instruction set and the back ends to run.
file(GLOB_RECURSE tests CONFIGURE_DEPENDS *.c)
add_executable(driver ${tests})

# With the whole archive, an undefined symbol fails the link even in code that is never called.
target_link_libraries(driver PRIVATE pykernels_openmp $<LINK_LIBRARY:WHOLE_ARCHIVE,pykernels_core>)

# The failing allocator is not exported, so this needs the static library.
if(NOT BUILD_SHARED_LIBS)
    add_executable(header ../header/calls.c)
    target_link_libraries(header PRIVATE pykernels)
endif()
