# A stand-in for Zephyr's build system: the few commands that a module uses, as its manual
# describes them. It sets the options of prj.conf that a module's Kconfig file declares.
enable_language(C)
add_library(zephyr_interface INTERFACE)
target_compile_options(zephyr_interface INTERFACE -Os -Wall -Wdouble-promotion -Werror)
target_include_directories(zephyr_interface INTERFACE ${CMAKE_CURRENT_LIST_DIR}/include)
add_executable(app ${START})
target_link_libraries(app PRIVATE zephyr_interface)

function(zephyr_include_directories folder)
  target_include_directories(zephyr_interface INTERFACE ${folder})
endfunction()

macro(zephyr_library_named name)
  set(ZEPHYR_CURRENT_LIBRARY ${name})
  add_library(${name} STATIC)
  target_link_libraries(${name} PUBLIC zephyr_interface)
  target_link_libraries(app PRIVATE ${name} m)
endmacro()

function(zephyr_library_sources)
  target_sources(${ZEPHYR_CURRENT_LIBRARY} PRIVATE ${ARGN})
endfunction()

function(zephyr_library_compile_options)
  target_compile_options(${ZEPHYR_CURRENT_LIBRARY} PRIVATE ${ARGN})
endfunction()

file(READ prj.conf settings)
foreach(module ${EXTRA_ZEPHYR_MODULES})
  file(STRINGS ${module}/Kconfig option REGEX "^config ")
  string(REPLACE "config " CONFIG_ option ${option})
  if(settings MATCHES "${option}=y")
    set(${option} y)
  endif()
  add_subdirectory(${module} ${option})
endforeach()
