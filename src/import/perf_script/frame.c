#include "import/perf_script/syntax.h"

static const char INLINED[] = " (inlined)";

static bool cut_offset(struct slice *text, uint64_t *offset)
{
    const char *plus = memrchr(text->text, '+', text->size);
    struct slice digits = slice_between(plus ? plus : slice_end(*text), slice_end(*text));

    if (!slice_cut_prefix(&digits, "+0x") || !slice_to_hex(digits, offset))
        return false;
    *text = slice_between(text->text, plus);
    return true;
}

/* The opening parenthesis of the object, in text that follows the address and ends with one. A path
 * may hold any others, so its start is looked for first. */
static const char *find_object(struct slice text)
{
    const char *matching = NULL;
    size_t depth = 0;

    for (const char *at = slice_end(text) - 1; at > text.text; at--) {
        depth += *at == ')';
        if (*at != '(')
            continue;
        if (is_blank(at[-1]) && (at[1] == '/' || at[1] == '['))
            return at;
        if (!matching && --depth == 0)
            matching = at;
    }
    return matching && is_blank(matching[-1]) ? matching : NULL;
}

bool script_frame_parse(struct slice line, struct script_frame *frame)
{
    const uint64_t lowest_kernel_address = 0xffff000000000000;
    uint64_t offset;

    *frame = (struct script_frame){.object = {"", 0}};
    if (!slice_to_hex(slice_take_word(&line), &frame->address) || memchr(line.text, 0, line.size))
        return false;
    /* perf ends a failed walk with all ones. */
    frame->is_kernel_address =
        frame->address >= lowest_kernel_address && frame->address < UINT64_MAX - 1;
    frame->is_inlined = slice_cut_suffix(&line, INLINED);

    const char *object = slice_ends_with(line, ")") ? find_object(line) : NULL;

    if (object) {
        frame->object = slice_between(object + 1, slice_end(line) - 1);
        line = slice_between(line.text, object);
        cut_offset(&frame->object, &frame->address);
    }
    frame->symbol = slice_trim(line);
    if (cut_offset(&frame->symbol, &offset) && offset < UINT32_MAX)
        frame->symbol_offset = (uint32_t)offset + 1;
    return true;
}

bool script_source_parse(struct slice line, struct script_source *source)
{
    uint64_t number;

    *source = (struct script_source){.is_inlined = slice_cut_suffix(&line, INLINED)};
    line = slice_trim(line);

    const char *discriminator = slice_find(line, " (discriminator ");

    if (discriminator)
        line = slice_between(line.text, discriminator);

    bool is_address = slice_cut_suffix(&line, "]");
    const char *mark = memrchr(line.text, is_address ? '[' : ':', line.size);

    if (!mark)
        return false;

    struct slice digits = slice_between(mark + 1, slice_end(line));

    if (is_address)
        return slice_to_hex(digits, &number);
    if (!slice_to_decimal(digits, &number) || number > UINT32_MAX)
        return slice_is(digits, "?");
    if (number > 0 && !slice_starts_with(line, "??"))
        *source = (struct script_source){slice_between(line.text, mark), (uint32_t)number,
                                         source->is_inlined};
    return true;
}
