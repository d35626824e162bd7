#include "arch/x86_64_decode.h"

/* What follows each opcode:
 *   .  nothing        m  ModRM           b  one byte          w  two bytes    e  three bytes
 *   z  2 or 4 bytes   v  2, 4 or 8       B  ModRM and b       Z  ModRM and z  q  eight bytes
 *   t  ModRM, and an immediate for `test`   p  it is a prefix   x  it is invalid or an escape */
static const char ONE_BYTE[] = "mmmmbzxxmmmmbzxx"
                               "mmmmbzxxmmmmbzxx"
                               "mmmmbzpxmmmmbzpx"
                               "mmmmbzpxmmmmbzpx"
                               "pppppppppppppppp"
                               "................"
                               "xxxmppppzZbB...."
                               "bbbbbbbbbbbbbbbb"
                               "BZxBmmmmmmmmmmmm"
                               "..........x....."
                               "qqqq....bz......"
                               "bbbbbbbbvvvvvvvv"
                               "BBw.xxBZe.w..bx."
                               "mmmmxxx.mmmmmmmm"
                               "bbbbbbbbzzxb...."
                               "p.pp..tt......mm";

static const char TWO_BYTE[] = "mmmmx.....x.xm.B"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmxxxxmmmmmmmm"
                               "......x.xxxxxxxx"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "BBBBmmm.mmxxmmmm"
                               "zzzzzzzzzzzzzzzz"
                               "mmmmmmmmmmmmmmmm"
                               "...mBmxx...mBmmm"
                               "mmmmmmmmmmBmmmmm"
                               "mmBmBBBm........"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm";

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8
};

static int64_t read_signed(struct reader *code, size_t size)
{
    unsigned unused_bits = 64 - 8 * (unsigned)size;

    return size ? (int64_t)(reader_uint(code, size) << unused_bits) >> unused_bits : 0;
}

static void read_operands(struct reader *code, struct x86_instruction *instruction)
{
    int modrm = reader_u8(code);
    int mode = modrm >> 6;
    int rm = modrm & 7;
    int high = instruction->rex & REX_B ? 8 : 0;

    instruction->reg = (modrm >> 3 & 7) | (instruction->rex & REX_R ? 8 : 0);
    if (mode == 3) {
        instruction->direct = rm | high;
        return;
    }

    int scaled = rm == 4 ? reader_u8(code) : 4 << 3 | rm;
    bool has_index = (scaled >> 3 & 7) != 4 || (rm == 4 && instruction->rex & REX_X);
    bool has_base = mode != 0 || (scaled & 7) != 5;

    if (has_base && !has_index)
        instruction->base = (scaled & 7) | high;
    else if (!has_base && rm == 5)
        instruction->base = X86_RIP;
    instruction->displacement = read_signed(code, mode == 2 || !has_base ? 4 : (size_t)mode);
}

static char vector_form(struct reader *code, uint8_t prefix)
{
    unsigned map = prefix == 0xc5 ? 1 : reader_u8(code) & 7;

    reader_bytes(code, prefix == 0x62 ? 2 : 1);

    uint8_t opcode = reader_u8(code);

    if (map == 1)
        return TWO_BYTE[opcode] == 'B' || opcode == 0x77 ? TWO_BYTE[opcode] : 'm';
    return map == 3 ? 'B' : 'm';
}

static char read_opcode(struct reader *code, uint8_t first, unsigned *opcode)
{
    if (first == 0xc4 || first == 0xc5 || first == 0x62)
        return vector_form(code, first);
    if (first != 0x0f) {
        *opcode = first;
        return ONE_BYTE[first];
    }

    uint8_t second = reader_u8(code);

    if (second == 0x38 || second == 0x3a) {
        reader_u8(code);
        return second == 0x38 ? 'm' : 'B';
    }
    *opcode = 0x0f00U | second;
    return TWO_BYTE[second];
}

static size_t immediate_size(char form, const struct x86_instruction *instruction, bool is_16_bit)
{
    size_t operand = is_16_bit && !(instruction->rex & REX_W) ? 2 : 4;

    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
        return operand;
    case 'v':
        return instruction->rex & REX_W ? 8 : operand;
    case 'q':
        return 8;
    case 't':
        if ((instruction->reg & 7) > 1)
            return 0;
        return instruction->opcode == 0xf6 ? 1 : operand;
    default:
        return 0;
    }
}

bool x86_decode(struct reader *code, struct x86_instruction *instruction)
{
    bool is_16_bit = false;
    uint8_t byte = reader_u8(code);

    *instruction = (struct x86_instruction){
        .reg = X86_NO_REGISTER, .direct = X86_NO_REGISTER, .base = X86_NO_REGISTER};
    for (; ONE_BYTE[byte] == 'p'; byte = reader_u8(code)) {
        is_16_bit |= byte == 0x66;
        instruction->rex = byte >> 4 == 4 ? byte : 0;
    }

    char form = read_opcode(code, byte, &instruction->opcode);

    if (strchr("mBZt", form))
        read_operands(code, instruction);
    instruction->immediate = read_signed(code, immediate_size(form, instruction, is_16_bit));
    return form != 'x' && !code->failed;
}
