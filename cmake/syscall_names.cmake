# Writes `[__NR_NAME] = "NAME",` for each system call that the target's headers know.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include asm/unistd.h -x c /dev/null
                OUTPUT_VARIABLE unistd_macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" syscall_names "${unistd_macros}")
list(FILTER syscall_names EXCLUDE REGEX "_(syscalls|arch_specific_syscall)$")
list(SORT syscall_names)
list(TRANSFORM syscall_names REPLACE "#define __NR_(.+)" "[__NR_\\1] = \"\\1\",\n")
list(JOIN syscall_names "" syscall_names)
file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/generated/syscall_names.inc CONTENT "${syscall_names}")
target_include_directories(engine PRIVATE ${CMAKE_BINARY_DIR}/generated)
