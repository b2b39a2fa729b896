# Static archives are preferred, so that the binary runs on a machine that has only a driver.

find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(RapidJSON REQUIRED)
find_package(PkgConfig REQUIRED)

function(find_static_library name module)
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${module})
  find_library(${name}_archive lib${name}.a HINTS ${${name}_LIBDIR})
  add_library(dependency_${name} INTERFACE)
  list(REMOVE_ITEM ${name}_LIBRARIES pthread)
  # Newer RE2 needs dozens of Abseil libraries, and is linked as its packager intends.
  if(${name}_archive AND ${name}_LIBRARIES STREQUAL name)
    target_include_directories(dependency_${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIRS})
    target_link_libraries(dependency_${name} INTERFACE ${${name}_archive} Threads::Threads)
  else()
    target_link_libraries(dependency_${name} INTERFACE PkgConfig::${name})
  endif()
endfunction()

find_static_library(re2 re2)
find_static_library(pugixml pugixml)
find_static_library(z zlib)

# Sanitized builds go nowhere, and are much quicker when fmt is not compiled into every unit.
add_library(dependency_fmt INTERFACE)
if(P2PDOCTOR_SANITIZE)
  target_link_libraries(dependency_fmt INTERFACE fmt::fmt)
else()
  target_link_libraries(dependency_fmt INTERFACE fmt::fmt-header-only)
endif()
