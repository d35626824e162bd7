# Writes `[NUMBER] = "NAME",` for each system call that this architecture's headers know.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include asm/unistd.h -x c /dev/null
                OUTPUT_VARIABLE unistd_macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+ [0-9]+\n" syscall_macros "${unistd_macros}")
list(SORT syscall_macros)
list(JOIN syscall_macros "" syscall_macros)
string(REGEX REPLACE "#define __NR_([a-z0-9_]+) ([0-9]+)" "[\\2] = \"\\1\"," syscall_names
                     "${syscall_macros}")
file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/generated/syscall_names.inc CONTENT "${syscall_names}")
target_include_directories(engine PRIVATE ${CMAKE_BINARY_DIR}/generated)
