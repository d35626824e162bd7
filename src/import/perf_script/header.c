#include "import/perf_script/syntax.h"

#include "base/clock.h"

/* The widths are the least that perf pads each field to. */
enum {
    THREAD_NAME_LIMIT = 15,
    ID_WIDTH = 5,
    PERIOD_WIDTH = 10,
    ADDRESS_WIDTH = 16,
    FRACTION_DIGITS = 9,
};

static bool is_made_of(struct slice word, const char *characters)
{
    for (size_t i = 0; i < word.size; i++)
        if (!word.text[i] || !strchr(characters, word.text[i]))
            return false;
    return word.size > 0;
}

/* Of a word with the blanks that pad it, less the one that parts it from the word before. */
static size_t width_of(struct slice word, const char *line_start)
{
    const char *start = word.text;

    while (start > line_start && is_blank(start[-1]))
        start--;
    return (size_t)(slice_end(word) - start) - (start > line_start);
}

static bool parse_time(struct slice word, uint64_t *time_ns)
{
    uint64_t seconds;
    uint64_t fraction;

    if (!slice_cut_suffix(&word, ":") ||
        !slice_to_decimal(slice_take_until(&word, '.'), &seconds) || word.size > FRACTION_DIGITS ||
        !slice_to_decimal(word, &fraction))
        return false;
    for (size_t digits = word.size; digits < FRACTION_DIGITS; digits++)
        fraction *= 10;
    *time_ns = seconds * NS_PER_SECOND + fraction;
    return true;
}

static bool parse_id(struct slice word, uint32_t *id)
{
    uint64_t number = UINT32_MAX;

    if (!slice_is(word, "-1") && (!slice_to_decimal(word, &number) || number > UINT32_MAX))
        return false;
    *id = (uint32_t)number;
    return true;
}

static bool parse_ids(struct slice word, struct script_header *header)
{
    struct slice first = slice_take_until(&word, '/');
    uint32_t pid;

    if (!parse_id(first, &pid) || !parse_id(word.size ? word : first, &header->tid))
        return false;
    header->pid = pid;
    return true;
}

static bool is_cpu(struct slice word)
{
    uint64_t number;

    return slice_cut_prefix(&word, "[") && slice_cut_suffix(&word, "]") &&
           (slice_is(word, "-01") || slice_to_decimal(word, &number));
}

static bool is_id_or_cpu(struct slice word)
{
    return is_cpu(word) || parse_ids(word, &(struct script_header){0});
}

static struct slice last_word(struct slice text)
{
    return slice_take_last_word(&text);
}

/* Takes the fields that come before the time, from the last back. The name is what is left. */
static void parse_task(struct slice text, struct script_header *header)
{
    struct slice before = text;
    struct slice word = slice_take_last_word(&before);

    if (word.size > 8 && word.text[2] == ':' && is_made_of(word, "0123456789:.") &&
        is_made_of(slice_take_last_word(&before), "0123456789-"))
        text = before;
    before = text;
    if (is_made_of(slice_take_last_word(&before), "KUHGgMESp") && is_id_or_cpu(last_word(before)))
        text = before;
    before = text;
    if (is_cpu(slice_take_last_word(&before)))
        text = before;
    before = text;
    word = slice_take_last_word(&before);
    if (parse_ids(word, header)) {
        header->ids = word;
        header->has_padded_ids = width_of(word, text.text) >= ID_WIDTH;
        text = before;
    }
    header->name = slice_trim(text);
}

static bool is_event(struct slice word)
{
    return slice_cut_suffix(&word, ":") && word.size > 0 && !is_made_of(word, "0123456789.:");
}

static void parse_after_time(struct slice text, struct script_header *header)
{
    struct slice after = text;
    struct slice word = slice_take_word(&after);
    uint64_t number;

    /* The state of interrupts and preemption, as in "d.h1". */
    if (word.size >= 4 && word.size <= 5 && memchr(word.text, '.', word.size) && !is_event(word)) {
        text = after;
        word = slice_take_word(&after);
    }
    header->rest = text;
    if (slice_to_decimal(word, &number)) {
        struct slice later = after;
        struct slice next = slice_take_word(&later);

        if (is_event(next) || width_of(word, text.text) < ADDRESS_WIDTH) {
            header->period = number;
            header->rest = after;
            word = next;
            after = later;
        }
    }
    if (is_event(word)) {
        header->event = (struct slice){word.text, word.size - 1};
        header->rest = after;
    }
}

static bool parse_timed(struct slice line, struct script_header *header)
{
    const char *start = slice_trim(line).text;
    struct slice found = {0};

    /* A name can look like a time, but is short. */
    for (struct slice rest = line, word; (word = slice_take_word(&rest)).size > 0;) {
        if (!parse_time(word, &header->time_ns))
            continue;
        found = word;
        if (slice_end(word) - start > THREAD_NAME_LIMIT)
            break;
    }
    if (!found.text)
        return false;
    header->evidence = HEADER_TIMED;
    parse_task(slice_between(line.text, found.text), header);
    parse_after_time(slice_between(slice_end(found), slice_end(line)), header);
    return true;
}

/* With no time between them, an id and a period differ only in their place and padding. */
static void parse_task_and_period(struct slice text, struct script_header *header)
{
    struct slice before = text;
    struct slice word = slice_take_last_word(&before);
    struct slice previous = last_word(before);
    bool follows_id = is_id_or_cpu(previous) && width_of(previous, text.text) >= ID_WIDTH;

    if ((follows_id || width_of(word, text.text) >= PERIOD_WIDTH) &&
        slice_to_decimal(word, &header->period))
        text = before;
    parse_task(text, header);
}

static bool is_padded_address(struct slice word, const char *line_start)
{
    uint64_t address;

    return slice_to_hex(word, &address) && width_of(word, line_start) >= ADDRESS_WIDTH;
}

static void parse_untimed(struct slice line, struct script_header *header)
{
    const char *start = slice_trim(line).text;
    struct slice previous = {line.text, 0};
    struct slice fields = line;

    for (struct slice rest = line, word; (word = slice_take_word(&rest)).size > 0;
         previous = word) {
        bool follows_number = is_id_or_cpu(previous);

        if (is_event(word) &&
            (follows_number || rest.size == 0 || slice_end(word) - start > THREAD_NAME_LIMIT)) {
            header->evidence = follows_number ? HEADER_LABELLED : HEADER_BARE;
            header->event = (struct slice){word.text, word.size - 1};
            header->rest = rest;
            fields = slice_between(line.text, word.text);
            if (follows_number)
                break;
        } else if (is_padded_address(word, line.text) &&
                   (previous.size > 0 || word.size > 3 || rest.size == 0)) {
            header->evidence = HEADER_LABELLED;
            header->rest = slice_between(slice_end(previous), slice_end(line));
            if (!header->event.size)
                fields = slice_between(line.text, slice_end(previous));
            break;
        }
    }
    parse_task_and_period(fields, header);
}

struct script_header script_header_parse(struct slice line)
{
    struct slice nothing = {slice_end(line), 0};
    struct script_header header = {.period = 1, .event = nothing, .rest = nothing};

    if (!parse_timed(line, &header))
        parse_untimed(line, &header);
    return header;
}

void script_header_keep_number_in_name(struct script_header *header)
{
    if (header->ids.size == 0 || header->has_padded_ids)
        return;
    header->name = slice_trim(slice_between(header->name.text, slice_end(header->ids)));
    header->pid = header->tid = 0;
}

struct slice script_header_frame(const struct script_header *header)
{
    struct slice rest = header->rest;
    bool ends_with_object = slice_ends_with(rest, ")");
    const char *padded = NULL;
    const char *likely = NULL;
    uint64_t address;

    /* The last address is the instruction's. Those before it are data, or a tracepoint's. */
    for (struct slice word; (word = slice_take_word(&rest)).size > 0;) {
        if (!slice_to_hex(word, &address))
            continue;
        if (width_of(word, header->rest.text) >= ADDRESS_WIDTH)
            padded = word.text;
        else if (!likely && ends_with_object && word.size > 3)
            likely = word.text;
    }
    return slice_between(padded ? padded : likely ? likely : slice_end(rest), slice_end(rest));
}
