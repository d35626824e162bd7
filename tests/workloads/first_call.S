/* A program that begins with the system call sched_get_priority_max, and then exits. */
#include <sys/syscall.h>

    .globl _start
    .type _start, @function
_start:
    .cfi_startproc
    .cfi_undefined %rip
    mov $SYS_sched_get_priority_max, %eax
    syscall
    mov $SYS_exit, %eax
    xor %edi, %edi
    syscall
    .cfi_endproc
    .size _start, . - _start

    .section .note.GNU-stack, "", @progbits
