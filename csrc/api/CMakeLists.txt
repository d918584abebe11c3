# The library behind pykernels.h, static or with BUILD_SHARED_LIBS shared, and its two packages.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(GLOB front CONFIGURE_DEPENDS *.c)
add_library(pykernels ${front} ${core_objects})
add_library(pykernels::pykernels ALIAS pykernels)
set_target_properties(pykernels PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(pykernels INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# As plain flags, which serve a program of any language and compiler.
set(dependencies ${system_libraries})
if(NOT why_no_openmp)
    target_sources(pykernels PRIVATE $<TARGET_OBJECTS:pykernels_openmp>)
    target_compile_definitions(pykernels PRIVATE PK_HAS_OPENMP)
    list(PREPEND dependencies ${openmp_libraries})
endif()
target_link_libraries(pykernels PRIVATE ${dependencies})

if(PYKERNELS_PYTHON_HEADERS) # the wheel has no use for it
    set_target_properties(pykernels PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/pykernels)
install(TARGETS pykernels EXPORT pykernels)
install(FILES ../pykernels.h TYPE INCLUDE)
install(EXPORT pykernels NAMESPACE pykernels:: FILE pykernelsConfig.cmake DESTINATION ${package})
write_basic_package_version_file(pykernelsConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pykernelsConfigVersion.cmake DESTINATION ${package})

# Its paths start from the file's own folder, so the prefix may be moved.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM dependencies REPLACE "^([a-z]+)$" "-l\\1")
list(JOIN dependencies " " private_flags)
if(BUILD_SHARED_LIBS)
    set(public_flags [[-Wl,-rpath,${libdir}]])
else()
    set(public_flags ${private_flags})
    set(private_flags "")
endif()
configure_file(pykernels.pc.in pykernels.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pykernels.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
