/* What a fleet's store holds. The tools that read a profile take a selector of it as `source`. */
#include "mcp/profile_query.h"

static struct error *list_labels(struct call *call)
{
    bool has_label = *text_at(call->arguments, "label") != '\0';
    const char *field = has_label ? "values" : "labels";
    /* With one more, the page says that there are more. */
    json_t *arguments = json_pack("{sI}", "limit", call_offset(call) + call_limit(call) + 1);
    json_auto_t *reply = NULL;

    copy_members(arguments, call->arguments, "label selector since until");
    TRY(call_operation(call, has_label ? "list_label_values" : "list_labels", arguments, &reply));
    copy_members(call->answer, json_object_get(reply, "selection"), "selector since until");
    EACH_ITEM (row, call_page_of(call, field, json_object_get(reply, field))) {
        json_object_del(row, "value");
        set_member(row, "cpu_seconds", rounded_value(number_at(row, "cpu_seconds")));
    }
    if (flag_at(reply, "has_more"))
        call_note(call, "There are more than the page's total says.");
    if (!json_array_size(json_object_get(reply, field)))
        call_note(call, "Nothing was sampled with those labels in that time.");
    else if (has_label)
        call_note(call, "Pass matchers in braces as the source of hotline_hot_functions.");
    else
        call_note(call, "Pass a name as label for its values.");
    return NULL;
}

#define TOTAL_COLUMNS                       \
    {.name = "samples", FIELD_COUNT},       \
    {                                       \
        .name = "cpu_seconds", FIELD_NUMBER \
    }

const struct tool fleet_tools[] = {
    {
        .name = "list_labels",
        .title = "Labels of a fleet",
        .description =
            "Ranks the labels in a server's fleet store by CPU time, or one label's values. Other "
            "tools take a selector of them as source, as {unit=\"api.service\",host=~\"web-.*\"}.",
        .parameters = {PARAMETERS({"label", PARAMETER_STRING, .help = "List this label's values"},
                                  {"selector", PARAMETER_STRING, .help = "Only what this selects"},
                                  RANGE_PARAMETERS),
                       page_parameters},
        .fields = {FIELDS(
            {.name = "selector", FIELD_TEXT}, {.name = "since", FIELD_COUNT},
            {.name = "until", FIELD_COUNT},
            {"labels", FIELD_ROWS, FIELDS({.name = "name", FIELD_TEXT}, TOTAL_COLUMNS)},
            {"values", FIELD_ROWS, FIELDS({.name = "matcher", FIELD_TEXT}, TOTAL_COLUMNS)})},
        .run = list_labels,
    },
    {0},
};
