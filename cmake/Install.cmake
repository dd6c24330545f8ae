# What `cmake --install` puts where, for a prefix or for a wheel. Either can be moved afterwards.

# The libraries open NVRTC and cuBLASLt by name, so their search path says where those are.
set_target_properties(stoker stoker_runtime PROPERTIES INSTALL_RPATH ${STOKER_CUDA_LIBRARY_DIR})

if(SKBUILD)
  # The folder that the build found may be pip's temporary one.
  set_target_properties(stoker PROPERTIES INSTALL_RPATH "$ORIGIN/../nvidia/cu13/lib;/usr/local/cuda/lib64")
  set_target_properties(stoker_python stoker_cli PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS stoker stoker_python stoker_cli DESTINATION stoker)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(stoker_cli PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/${libraries_from_programs}")
# Otherwise CMake reserves room with empty entries, which make the loader search the working folder.
set_target_properties(stoker stoker_runtime stoker_cli PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS stoker_cli)
install(TARGETS stoker stoker_runtime EXPORT stoker INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/stoker TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set_target_properties(stoker_runtime PROPERTIES EXPORT_NAME runtime)
install(EXPORT stoker NAMESPACE stoker:: FILE stokerConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stoker)
write_basic_package_version_file(stokerConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/stokerConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/stoker)

function(stoker_install_pc_file name library description)
  file(RELATIVE_PATH prefix_from_pc_files ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  string(REGEX REPLACE "/$" "" prefix_from_pc_files ${prefix_from_pc_files})
  configure_file(cmake/stoker.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

stoker_install_pc_file(stoker stoker "Compiles neural networks, and runs them")
stoker_install_pc_file(stoker-runtime stoker_runtime "Loads and runs the plans that Stoker has compiled")
