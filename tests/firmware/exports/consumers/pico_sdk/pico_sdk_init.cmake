# A stand-in for the Pico SDK's build system: the few commands that a project uses.
set(STAND_IN ${CMAKE_CURRENT_LIST_DIR})

macro(pico_sdk_init)
  add_compile_options(-Ofast -Wall -Wextra -Werror)
  add_library(pico_stdlib INTERFACE)
  target_include_directories(pico_stdlib INTERFACE ${STAND_IN}/include)
  target_sources(pico_stdlib INTERFACE ${START})
endmacro()

function(pico_enable_stdio_uart target is_enabled)
  target_compile_definitions(${target} PRIVATE LIB_PICO_STDIO_UART=${is_enabled})
endfunction()

function(pico_enable_stdio_usb target is_enabled)
  target_compile_definitions(${target} PRIVATE LIB_PICO_STDIO_USB=${is_enabled})
endfunction()

function(pico_add_extra_outputs target)
  target_link_options(${target} PRIVATE -Wl,-Map=${target}.map)
endfunction()
