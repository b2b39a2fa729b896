install(FILES p2pdoctor.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME p2pdoctor)
install(FILES completion.zsh DESTINATION share/zsh/site-functions RENAME _p2pdoctor)
install(FILES ../README.md ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ../deploy DESTINATION share/p2pdoctor USE_SOURCE_PERMISSIONS)
# Installed, and not enabled: when to probe is the operator's choice.
install(DIRECTORY ../deploy/systemd/ DESTINATION lib/systemd/system)

set(CPACK_PACKAGE_CONTACT "The p2pdoctor authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Proves whether peer-to-peer works between NVIDIA GPUs")
set(CPACK_PACKAGE_FILE_NAME p2pdoctor-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.17)")
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE MIT)
set(CPACK_RPM_COMPRESSION_TYPE gzip)
# The simulator's libcuda.so.1 must never be offered to other packages as the real one.
set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/share/man /usr/share/man/man1
  /usr/share/bash-completion /usr/share/bash-completion/completions
  /usr/share/zsh /usr/share/zsh/site-functions /usr/lib/systemd /usr/lib/systemd/system)
include(CPack)
