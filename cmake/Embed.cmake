# Text files as C++ constants, in a header named after the constant.

function(write_embedded target name body)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  file(WRITE ${folder}/${name}.new
    "#pragma once\n#include <array>\n#include <string_view>\n#include <utility>\n${body}\n")
  configure_file(${folder}/${name}.new ${folder}/${name}.hpp COPYONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()

function(embed_text target name file)
  file(READ ${file} text)
  write_embedded(${target} ${name}
    "constexpr std::string_view ${name} = R\"embedded(${text})embedded\";" ${file})
endfunction()

# An array of pairs: each file's name without its ending, and its text.
function(embed_table target name)
  set(rows "")
  foreach(file ${ARGN})
    get_filename_component(key ${file} NAME_WE)
    file(READ ${file} text)
    string(APPEND rows "{\"${key}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  list(LENGTH ARGN count)
  set(type "std::array<std::pair<std::string_view, std::string_view>, ${count}>")
  write_embedded(${target} ${name} "constexpr ${type} ${name}{{${rows}}};" ${ARGN})
endfunction()

# A function ${name}() that lists what each source file defines: file x.cpp defines ${type} x().
function(list_definitions target name namespace type)
  set(declarations "")
  set(calls "")
  list(TRANSFORM ARGN REPLACE ".*/" "" OUTPUT_VARIABLE files)
  list(SORT files)  # by name, whatever the folder
  foreach(file ${files})
    get_filename_component(function ${file} NAME_WE)
    string(APPEND declarations "${type} ${function}();  // NOLINT(readability-redundant-declaration)\n")
    string(APPEND calls "${function}(), ")
  endforeach()
  write_embedded(${target} ${name} "namespace ${namespace} {\n${declarations}\
inline std::vector<${type}> ${name}() { return {${calls}}; }\n}")
endfunction()
