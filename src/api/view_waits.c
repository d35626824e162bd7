/* Where an off-CPU or wall profile waits, and for what. */
#include "api/view_request.h"
#include "api/view_writer.h"
#include "format/wait_places.h"

static void put_kinds(struct buffer *out, const struct wait_places *places)
{
    uint64_t weights[LABEL_STYLE_COUNT] = {0};

    VECTOR_EACH (place, &places->rows)
        weights[place->style] += place->weight;
    put_open(out, "kinds", '{');
    for (enum label_style style = LABEL_SLEEP; label_is_wait(style); style++)
        put_count(out, kind_name(style), weights[style]);
    put_close(out, '}');
}

static struct error *run_waits(const struct request *request, struct reply *reply)
{
    size_t offset = (size_t)request_integer(request, "offset");
    size_t limit = (size_t)request_integer(request, "limit");
    struct buffer *out = &reply->body;
    SCOPED_VIEWING(viewing);

    TRY(viewing_prepare(&viewing, request, request_subject(request)));
    viewing.filter.merges_threads = false;
    TRY(viewing_open(&viewing, reply));

    CLEANUP(wait_places_deinit) struct wait_places places;

    wait_places_init(&places, viewing.profile, viewing.tally);
    put_open(out, NULL, '{');
    put_weight(out, viewing.tally);
    put_kinds(out, &places);
    put_count(out, "total", places.rows.count);
    put_open(out, "places", '[');
    for (size_t i = offset; i < places.rows.count && i - offset < limit; i++) {
        const struct wait_place *place = &places.rows.items[i];

        put_open(out, NULL, '{');
        put_text(out, "kind", kind_name(place->style));
        put_text(out, "place", string_table_text(&places.paths, place->path));
        put_count(out, "weight", place->weight);
        put_close(out, '}');
    }
    put_close(out, ']');
    put_close(out, '}');
    return NULL;
}

static const struct parameter page_parameters[] = {
    {"offset", PARAMETER_INTEGER, "How many places to skip", .fallback = "0", .maximum = INT32_MAX},
    {"limit", PARAMETER_INTEGER, "The most places to give", .fallback = "20", .maximum = INT32_MAX},
    {0},
};

const struct operation waits_operation = {
    .name = "list_waits",
    .method = "GET",
    .path = "/api/waits",
    .summary = "The time in each kind of wait, and the places where threads wait, longest first",
    .parameters = {VIEW_PARAMETERS, page_parameters},
    .reply_schema = "Waits",
    .run = run_waits,
};
