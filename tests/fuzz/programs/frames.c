/* Never run: a small library with frames of several shapes, imports and a USDT probe. */
int imported(void *place);
int leaf(int value);
int large_frame(int value);
int moving_frame(int size, double ratio);

int leaf(int value)
{
    return value > 3 ? imported(&value) + 1 : value;
}

int large_frame(int value)
{
    char bytes[70000];

    switch (value) {
    case 0:
        return imported(bytes);
    case 1:
        return leaf(2) + imported(bytes + 9);
    case 2:
        return 8;
    case 3:
        return imported(0) * value;
    default:
        __builtin_trap();
    }
}

int moving_frame(int size, double ratio)
{
    _Alignas(64) int aligned = size;

    return imported(__builtin_alloca(size)) + imported(&aligned) + imported(&ratio);
}

#ifdef __x86_64__
__attribute__((used)) static int (*choose(void))(int)
{
    return leaf;
}

int chosen(int value) __attribute__((ifunc("choose")));

__asm__(".text\n"
        "probed: .cfi_startproc\n"
        ".cfi_signal_frame; .cfi_remember_state; nop\n"
        /* The frame's address and a saved register, as expressions. */
        ".cfi_escape 0x0f, 3, 0x76, 0x78, 0x06, 0x10, 6, 2, 0x76, 0; nop\n"
        ".cfi_restore_state; .cfi_register 16, 3; nop\n"
        ".cfi_undefined 16; ret; .cfi_endproc\n"
        ".pushsection .note.stapsdt, \"\", @note\n"
        ".4byte 8, 2f - 1f, 3; .asciz \"stapsdt\"\n"
        "1: .8byte probed, 0, 0; .asciz \"a\", \"b\", \"-4@%esi 8@leaf(%rip)\"\n"
        "2: .balign 4; .popsection");
#endif
