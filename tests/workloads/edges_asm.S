/* The functions of edges.c whose exact instructions matter. */
#include <sys/syscall.h>

#define PAGE 4096
#define MADV_DONTNEED 4

.macro function name
    .globl \name
    .type \name, @function
\name:
.endm

/* The way to its caller changes at every instruction. */
function all_prologue
    .cfi_startproc
.irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\register, 0
.endr
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $256, %rsp
    mov %rbp, %rsp
    .cfi_def_cfa_register %rsp
.irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\register
.endr
    ret
    .cfi_endproc
    .size all_prologue, . - all_prologue

/* Its return address is the first byte of the next function, whose frame differs. */
function ends_in_call
    .cfi_startproc
    sub $40, %rsp
    .cfi_adjust_cfa_offset 40
    call *%rdi
    .cfi_endproc
    .size ends_in_call, . - ends_in_call

function next_function
    .cfi_startproc
    ret
    .cfi_endproc
    .size next_function, . - next_function

/* Has no unwind information, a frame whose size is its argument, and a null frame pointer that
 * could pass for the end of a stack. */
function without_tables
    push %rbp
    sub %rdi, %rsp
    xor %ebp, %ebp
    mov $300000, %ecx
1:  dec %ecx
    jnz 1b
    add %rdi, %rsp
    pop %rbp
    ret
    .size without_tables, . - without_tables

/* Some processors hardly ever take an interrupt in a PLT stub, so this drops the stub's page and
 * has the call cause a page fault there. It needs a page to itself. */
    .balign PAGE
function fault_in_plt
    .cfi_startproc
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    lea labs@PLT(%rip), %rdi
    and $-PAGE, %rdi
    mov $PAGE, %esi
    mov $MADV_DONTNEED, %edx
    mov $SYS_madvise, %eax
    syscall
    call labs@PLT
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc
    .size fault_in_plt, . - fault_in_plt
    .balign PAGE

    .section .note.GNU-stack, "", @progbits
