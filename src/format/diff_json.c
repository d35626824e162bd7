/* A difference as one JSON object. docs/reports.md lists its keys. */
#include "format/diff.h"
#include "format/json_values.h"

static json_t *change_value(struct share_change share)
{
    return json_pack("{sf sf sf sf sb}", "before", 100 * share.before, "after", 100 * share.after,
                     "change", 100 * change_of(share), "noise", 100 * share.noise, "significant",
                     is_beyond_noise(share));
}

static json_t *function_value(const struct profile *profile, const struct function_change *row)
{
    uint32_t object = profile->functions.items[row->function].object;

    return json_pack("{so so so so}", "name", text_value(function_name(profile, row->function)),
                     "object", text_value(object_path(profile, object)), "self",
                     change_value(row->self), "total", change_value(row->total));
}

static json_t *side_value(const struct diff_side *side)
{
    json_t *value = selection_value(side->report.tally);

    set_member(value, "file", text_value(side->name));
    return value;
}

json_t *diff_value(const struct diff_report *report, size_t function_limit)
{
    json_t *root = json_object();

    set_member(root, "before", side_value(&report->before));
    set_member(root, "after", side_value(&report->after));
    set_member(root, "spread", json_real(100 * spread_size(report->difference.spread)));

    json_t *functions = add_member(root, "functions", json_array());

    VECTOR_EACH (row, &report->difference.functions)
        if (json_array_size(functions) < function_limit)
            json_array_append_new(functions, function_value(report->difference.profile, row));
    describe_diff_caveats(report, add_sentence, add_member(root, "notices", json_array()));
    return root;
}

static void write_json(const struct diff_report *report, FILE *out)
{
    json_auto_t *root = diff_value(report, SIZE_MAX);

    write_value(root, out);
}

const struct diff_format diff_format_json = {.holds_caveats = true, .write = write_json};
