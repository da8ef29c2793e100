# Installs the shared library, its headers, the tool, and the package for find_package(twite).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/twite)

install(TARGETS twite EXPORT twite INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/twite TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(TARGET twite_cli)
  install(TARGETS twite_cli)
endif()

# The library has no dependency for a user to find, so the exported target is the whole package.
install(EXPORT twite NAMESPACE twite:: FILE twiteConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(twiteConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/twiteConfigVersion.cmake DESTINATION ${package_folder})
