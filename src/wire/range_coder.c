#include "wire/range_coder.h"

static const uint32_t SMALLEST_RANGE = 1 << 24;
static const int32_t LEAN_LIMIT = CERTAINTY / 2 - 16;
static const uint8_t MEMORY_OF_ODDS = 250;

/* The last byte leaves these open. */
enum {
    OMITTED_BYTES = 3
};

void coder_begin_encoding(struct range_coder *coder)
{
    coder->range = UINT32_MAX;
    coder->low = 0;
    coder->output.size = 0;
}

static void write_byte(struct range_coder *coder)
{
    buffer_append_byte(&coder->output, (uint8_t)(coder->low >> 24));
    coder->low = (uint32_t)(coder->low << 8);
}

static void raise_low(struct range_coder *coder, uint32_t amount)
{
    coder->low += amount;
    if (coder->low <= UINT32_MAX)
        return;
    coder->low = (uint32_t)coder->low;
    for (size_t i = coder->output.size; i > 0 && ++coder->output.data[i - 1] == 0; i--)
        continue;
}

void coder_end_encoding(struct range_coder *coder)
{
    raise_low(coder, SMALLEST_RANGE - 1);
    write_byte(coder);
}

static void read_byte(struct range_coder *coder)
{
    uint8_t byte = coder->position < coder->input_size ? coder->input[coder->position] : 0;

    coder->code = coder->code << 8 | byte;
    coder->position++;
}

void coder_begin_decoding(struct range_coder *coder, const uint8_t *input, size_t size)
{
    *coder = (struct range_coder){
        .range = UINT32_MAX, .is_decoding = true, .input = input, .input_size = size};
    while (coder->position < sizeof(coder->code))
        read_byte(coder);
}

int64_t coder_unread(const struct range_coder *coder)
{
    return (int64_t)coder->input_size + OMITTED_BYTES - (int64_t)coder->position;
}

bool code_bit(struct range_coder *coder, uint32_t chance, bool bit)
{
    uint32_t bound = (uint32_t)((uint64_t)coder->range * chance / CERTAINTY);

    if (coder->is_decoding)
        bit = coder->code < bound;
    if (!bit && coder->is_decoding)
        coder->code -= bound;
    else if (!bit)
        raise_low(coder, bound);
    coder->range = bit ? bound : coder->range - bound;
    for (; coder->range < SMALLEST_RANGE; coder->range <<= 8) {
        if (coder->is_decoding)
            read_byte(coder);
        else
            write_byte(coder);
    }
    return bit;
}

bool code_flag(struct range_coder *coder, struct odds *odds, bool flag)
{
    flag = code_bit(coder, (uint32_t)(CERTAINTY / 2 + odds->lean), flag);

    int32_t gap = (flag ? LEAN_LIMIT : -LEAN_LIMIT) - odds->lean;

    odds->lean = (int16_t)(odds->lean + gap / (odds->seen + 2));
    odds->seen += odds->seen < MEMORY_OF_ODDS;
    return flag;
}

/* The highest bit first, each with the odds of the bits before it. */
static uint64_t code_bits(struct range_coder *coder, struct odds *tree, size_t tree_size,
                          unsigned count, uint64_t bits)
{
    uint64_t path = 1;

    while (count-- > 0) {
        bool bit = bits >> count & 1;

        path = path << 1 | (path < tree_size ? code_flag(coder, &tree[path], bit)
                                             : code_bit(coder, CERTAINTY / 2, bit));
    }
    return path;
}

uint64_t code_number(struct range_coder *coder, struct number_model *model, uint64_t number)
{
    if (code_flag(coder, &model->is_zero, number == 0))
        return 0;

    unsigned width = 63 - (unsigned)__builtin_clzll(number | 1);

    width = code_bits(coder, model->widths, COUNT_OF(model->widths), 6, width) % 64;
    return code_bits(coder, model->leading_bits[width], COUNT_OF(model->leading_bits[0]), width,
                     number);
}
