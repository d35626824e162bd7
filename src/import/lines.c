#include "import/lines.h"

#include <inttypes.h>

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

void lines_deinit(struct lines *lines)
{
    free(lines->first_reason);
}

static struct slice without_ending(struct slice line)
{
    while (line.size && (is_blank(line.text[line.size - 1]) || line.text[line.size - 1] == '\r'))
        line.size--;
    return line;
}

static void skip_line(struct input *input, char separator)
{
    for (; input_fill(input, 1) > 0; input->at = input->end) {
        const uint8_t *end = memchr(input->at, separator, input_left(input));

        if (end) {
            input->at = end + 1;
            return;
        }
    }
}

/* Reads on until the window has the end of a line. NULL at the end of the input. */
static const uint8_t *find_line_end(struct lines *lines)
{
    struct input *input = lines->import->input;

    for (;;) {
        size_t searched = input_left(input);

        if (searched > LINE_SIZE_LIMIT) {
            lines_reject(lines, ++lines->number, "is longer than the limit of 16 MiB");
            skip_line(input, lines->separator);
            searched = 0;
        }
        if (input_fill(input, searched + 1) == searched)
            return NULL;

        const uint8_t *end =
            memchr(input->at + searched, lines->separator, input_left(input) - searched);

        if (end)
            return end;
    }
}

static char choose_separator(const struct input *input)
{
    bool has_newline = memchr(input->at, '\n', input_left(input)) != NULL;

    return !has_newline && memchr(input->at, '\r', input_left(input)) ? '\r' : '\n';
}

bool lines_next(struct lines *lines, struct slice *line)
{
    struct input *input = lines->import->input;

    if (!lines->separator)
        lines->separator = choose_separator(input);

    const uint8_t *end = memchr(input->at, lines->separator, input_left(input));

    if (!end && !(end = find_line_end(lines))) {
        /* After a fault, what is left is only the start of a line. */
        if (input_left(input) == 0 || input->fault)
            return false;
        lines->is_unterminated = true;
        end = input->end;
    }
    *line = without_ending(slice_between((const char *)input->at, (const char *)end));
    input->at = end + !lines->is_unterminated;
    lines->number++;
    /* Not only at the start, as files get joined. */
    slice_cut_prefix(line, BYTE_ORDER_MARK);
    return true;
}

void lines_reject(struct lines *lines, uint64_t number, const char *reason)
{
    if (lines->rejected == 0)
        lines->first_reason = xstrdup(reason);
    if (lines->rejected < LISTED_LINE_LIMIT)
        lines->first_rejected[lines->rejected] = number;
    lines->rejected++;
}

void lines_finish(struct lines *lines)
{
    struct import *import = lines->import;
    SCOPED_BUFFER(others);

    if (import->input->fault)
        import_ends_early(import, "it was read as far as line %" PRIu64, lines->number);
    if (lines->rejected == 0)
        return;
    for (size_t i = 1; i < lines->rejected && i < LISTED_LINE_LIMIT; i++)
        buffer_printf(&others, "%s line %" PRIu64, i > 1 ? "," : "; also",
                      lines->first_rejected[i]);
    if (lines->rejected > LISTED_LINE_LIMIT)
        buffer_printf(&others, " and %" PRIu64 " more", lines->rejected - LISTED_LINE_LIMIT);
    profile_add_noticef(import->profile,
                        "%" PRIu64 " line%s of %s could not be read: line %" PRIu64 " %s%s",
                        lines->rejected, lines->rejected == 1 ? "" : "s", import->name,
                        lines->first_rejected[0], lines->first_reason, buffer_string(&others));
}

struct slice lines_preview(struct slice start)
{
    /* Zeros further on are damage, as a crash leaves it. */
    const size_t checked = 64;

    slice_cut_prefix(&start, BYTE_ORDER_MARK);
    if (memchr(start.text, '\0', start.size < checked ? start.size : checked))
        start.size = 0;
    return start;
}

bool lines_preview_next(struct slice *preview, struct slice *line)
{
    if (preview->size == 0)
        return false;

    size_t size = 0;

    while (size < preview->size && preview->text[size] != '\n' && preview->text[size] != '\r')
        size++;
    *line = without_ending((struct slice){preview->text, size});
    *preview = slice_between(preview->text + size + (size < preview->size), slice_end(*preview));
    return true;
}
