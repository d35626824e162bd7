#include "import/perf_script/counters.h"

#include "base/clock.h"
#include "profile/sample_stream.h"

enum {
    COUNTER_LIMIT = 1024
};

/* The separators depend on the locale. A time has a fraction after the last; a count has none. */
static bool parse_figure(struct slice word, uint64_t scale, uint64_t *value)
{
    unsigned __int128 digits = 0;
    unsigned __int128 divisor = 1;
    bool has_separator = false;

    if (word.size == 0 || word.size > 27 || !is_digit(*word.text))
        return false;
    for (size_t i = 0; i < word.size; i++) {
        if (is_digit(word.text[i])) {
            digits = digits * 10 + (unsigned)(word.text[i] - '0');
            divisor *= has_separator && scale > 1 ? 10 : 1;
        } else if (word.text[i] == ',' || word.text[i] == '.' || word.text[i] == '\'') {
            has_separator = true;
            divisor = 1;
        } else {
            return false;
        }
    }
    *value = (uint64_t)(digits * scale / divisor);
    return digits * scale / divisor <= UINT64_MAX;
}

static bool add_to_counter(struct profile *profile, struct slice name, uint64_t value)
{
    SCOPED_BUFFER(text);
    uint32_t id = profile_string(profile, slice_string(name, &text));

    VECTOR_EACH (counter, &profile->counters) {
        if (counter->name == id) {
            counter->value += value;
            return true;
        }
    }
    if (profile->counters.count == COUNTER_LIMIT)
        return false;
    profile_set_counter(profile, buffer_string(&text), value);
    return true;
}

bool script_counter_add(struct profile *profile, struct slice line)
{
    struct slice rest = slice_trim(line);
    uint64_t scale = 1;
    uint64_t value;

    if (slice_starts_with(rest, "Performance counter stats") || slice_starts_with(rest, "<not ") ||
        slice_starts_with(rest, "#"))
        return true;

    struct slice figure = slice_take_word(&rest);
    struct slice name = slice_take_word(&rest);

    if (slice_is(name, "seconds")) {
        scale = NS_PER_SECOND;
        name = slice_take_word(&rest);
        name = slice_of(slice_is(name, "user")  ? "user_time"
                        : slice_is(name, "sys") ? "system_time"
                                                : WHOLE_RUN_COUNTER);
    } else if (slice_is(name, "msec")) {
        scale = NS_PER_MS;
        name = slice_take_word(&rest);
    } else if (slice_starts_with(slice_trim(rest), "(msec)") ||
               (slice_ends_with(name, "-clock") && figure.size > 7 &&
                slice_end(figure)[-7] == '.')) {
        scale = NS_PER_MS;
    }
    return name.size > 0 && parse_figure(figure, scale, &value) &&
           add_to_counter(profile, name, value);
}
