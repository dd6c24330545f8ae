# Leaves an importable package in build/python. Modules for several Python versions can share it.

find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)

set(package ${CMAKE_CURRENT_BINARY_DIR}/stoker)
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(stoker_python NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(stoker_python PRIVATE stoker fmt::fmt)
target_compile_definitions(stoker_python PRIVATE STOKER_VERSION="${PROJECT_VERSION}")
set_target_properties(stoker_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

file(MAKE_DIRECTORY ${package})
file(GLOB python_files CONFIGURE_DEPENDS stoker/*.py stoker/*.pyi stoker/py.typed)
foreach(file IN LISTS python_files)
  configure_file(${file} ${package}/ COPYONLY)
endforeach()
