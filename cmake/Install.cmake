include(GNUInstallDirs)

# Site modules keep their libraries outside the loader's path, and an epilog loads no module. CMake records no
# folder that the compiler searches by itself, such as those of LIBRARY_PATH. CUDA's stubs would hide the driver.
string(REPLACE ":" ";" module_folders "$ENV{LD_LIBRARY_PATH}")
list(PREPEND module_folders ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
list(FILTER module_folders INCLUDE REGEX "^/")
list(FILTER module_folders EXCLUDE REGEX "^(/usr)?/lib(64)?(/${CMAKE_LIBRARY_ARCHITECTURE}|/gcc/.*)?/?$|/stubs(/|$)")
set_property(TARGET linksurvey APPEND PROPERTY INSTALL_RPATH ${module_folders})
set_target_properties(linksurvey PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
# RPATH, since RUNPATH does not reach the libraries that those libraries need.
target_link_options(linksurvey PRIVATE LINKER:--disable-new-dtags)
install(TARGETS linksurvey)

set(shared_data ${CMAKE_INSTALL_DATADIR}/linksurvey)
install(DIRECTORY jobscripts DESTINATION ${shared_data} USE_SOURCE_PERMISSIONS)
install(DIRECTORY examples DESTINATION ${shared_data})
install(FILES packaging/reframe/linksurvey_check.py DESTINATION ${shared_data}/reframe)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
# The installed program writes its own man page, straight into the prefix. Whoever installs may not own the build
# folder, or have the modules loaded that the program there needs.
string(CONFIGURE [[
  set(emulator "@CMAKE_CROSSCOMPILING_EMULATOR@")
  set(program "@CMAKE_INSTALL_BINDIR@/linksurvey")
  cmake_path(ABSOLUTE_PATH program BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  execute_process(COMMAND ${emulator} "$ENV{DESTDIR}${program}" --man
                  OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  set(page "@CMAKE_INSTALL_MANDIR@/man1/linksurvey.1")
  cmake_path(ABSOLUTE_PATH page BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  file(WRITE "$ENV{DESTDIR}${page}" "${text}")
  file(CHMOD "$ENV{DESTDIR}${page}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${page}")
]] install_man_page @ONLY)
install(CODE "${install_man_page}")
install(FILES packaging/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME linksurvey)
install(FILES packaging/modulefile DESTINATION ${CMAKE_INSTALL_DATADIR}/modulefiles/linksurvey
        RENAME ${PROJECT_VERSION})

# Relative links, so that the tree can be unpacked anywhere.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
foreach(command linksurvey-submit linksurvey-health)
  file(CREATE_LINK ../${shared_data}/jobscripts/${command} ${PROJECT_BINARY_DIR}/links/${command} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/links/${command} DESTINATION ${CMAKE_INSTALL_BINDIR})
endforeach()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME linksurvey-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
