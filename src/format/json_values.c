#include "format/json_values.h"

#include "base/text.h"

json_t *text_value(const char *text)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, text);
    return json_string(buffer_string(&printable));
}

json_t *string_value(const struct profile *profile, uint32_t string)
{
    return text_value(profile_text(profile, string));
}

json_t *count_value(uint64_t count)
{
    return count <= INT64_MAX ? json_integer((json_int_t)count) : json_real((double)count);
}

json_t *selection_value(const struct tally *tally)
{
    json_t *value = json_object();

    set_member(value, "event", string_value(tally->profile, tally_event(tally).name));
    set_member(value, "unit", text_value(tally_unit(tally)));
    set_member(value, "samples", count_value(tally->samples));
    set_member(value, "weight", count_value(tally_weight(tally)));
    set_member(value, "lost", count_value(tally_event(tally).lost));
    return value;
}

void set_member(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

json_t *add_member(json_t *object, const char *key, json_t *value)
{
    set_member(object, key, value);
    return value;
}

void add_sentence(void *array, const char *sentence)
{
    json_array_append_new(array, text_value(sentence));
}

void write_value(const json_t *value, FILE *out)
{
    json_dumpf(value, out, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    fputc('\n', out);
}
