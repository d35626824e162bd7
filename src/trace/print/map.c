#include "trace/print/map.h"

#include "trace/print/chart.h"
#include "trace/print/words.h"

struct listing {
    struct speller *speller;
    struct buffer *out;
    const struct script_map *map;
    struct style style;
    uint64_t last_epoch;
};

static void append_row_key(const struct listing *listing, const struct row *row)
{
    append_key(listing->speller, listing->out, (struct value){listing->map->key, row->cells->key},
               listing->style);
}

static void append_row_value(const struct listing *listing, const struct row *row)
{
    const struct script_map *map = listing->map;

    if (map->value->kind == TYPE_TSERIES)
        append_series(listing->speller, listing->out, map, row, listing->last_epoch,
                      listing->style);
    else if (map->bucket_count)
        append_histogram(listing->out, map, row, listing->style);
    else
        append_value(listing->speller, listing->out, (struct value){map->value, row->cells->value},
                     listing->style);
}

static void append_text_row(const struct listing *listing, const struct row *row)
{
    struct buffer *out = listing->out;

    buffer_append_string(out, listing->map->name);
    if (listing->map->key) {
        buffer_append_byte(out, '[');
        append_row_key(listing, row);
        buffer_append_byte(out, ']');
    }
    buffer_append(out, listing->map->bucket_count ? ":\n" : ": ", 2);
    append_row_value(listing, row);
    buffer_append_byte(out, '\n');
}

static bool has_means(const struct script_map *map)
{
    return map->value->kind == TYPE_AVG || map->value->kind == TYPE_STATS;
}

static const char *json_type(const struct script_map *map)
{
    if (map->value->kind == TYPE_TSERIES)
        return "tseries";
    if (map->bucket_count)
        return "hist";
    return has_means(map) ? "stats" : "map";
}

static void append_json_rows(const struct listing *listing, const struct table *table)
{
    struct buffer *out = listing->out;
    bool is_object = table->map->key || table->rows.count == 0;

    buffer_printf(out, "{\"type\": \"%s\", \"data\": {", json_type(table->map));
    append_json_string(out, table->map->name, strlen(table->map->name));
    buffer_append_string(out, is_object ? ": {" : ": ");
    VECTOR_EACH (row, &table->rows) {
        if (row != table->rows.items)
            buffer_append_string(out, ", ");
        if (is_object) {
            append_row_key(listing, row);
            buffer_append_string(out, ": ");
        }
        append_row_value(listing, row);
    }
    buffer_append_string(out, is_object ? "}}}\n" : "}}\n");
}

void append_map(struct speller *speller, struct buffer *out, const struct table *table,
                struct style style)
{
    struct listing listing = {speller, out, table->map, style, 0};

    if (table->map->value->kind == TYPE_TSERIES)
        listing.last_epoch = series_last_epoch(table);
    if (!style.is_json) {
        VECTOR_EACH (row, &table->rows)
            append_text_row(&listing, row);
    } else if (table->rows.count > 0 || has_means(table->map)) {
        append_json_rows(&listing, table);
    }
}
