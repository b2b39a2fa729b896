# What the wheel's backend is given in place of the sources, when TREE holds them built and installed.
cmake_minimum_required(VERSION 3.18)
project(prebuilt LANGUAGES NONE)

install(DIRECTORY ${TREE}/bin/ DESTINATION ${SKBUILD_SCRIPTS_DIR} USE_SOURCE_PERMISSIONS)
install(DIRECTORY ${TREE}/lib ${TREE}/share DESTINATION ${SKBUILD_DATA_DIR} USE_SOURCE_PERMISSIONS)
