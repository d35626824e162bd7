#include "symbol/overlay.h"

#include <stdbool.h>

struct layer {
    struct overlay_span *items;
    size_t count;
};

void overlay_deinit(struct overlay *overlay)
{
    VECTOR_FREE(&overlay->spans);
    VECTOR_FREE(&overlay->layer_starts);
}

static struct layer layer_at(const struct overlay *overlay, size_t index)
{
    size_t start = overlay->layer_starts.items[index];
    bool is_top = index + 1 == overlay->layer_starts.count;
    size_t end = is_top ? overlay->spans.count : overlay->layer_starts.items[index + 1];

    return (struct layer){overlay->spans.items + start, end - start};
}

/* `out` has room for `below.count + 2 * above.count`, as each span above may split one below. */
static size_t flatten(struct layer below, struct layer above, struct overlay_span *out)
{
    size_t count = 0;
    size_t next = 0;

    for (size_t i = 0; i <= above.count; i++) {
        uint64_t gap_start = i > 0 ? above.items[i - 1].end : 0;
        uint64_t gap_end = i < above.count ? above.items[i].start : UINT64_MAX;

        for (; next < below.count && below.items[next].start < gap_end; next++) {
            struct overlay_span part = below.items[next];

            part.start = part.start > gap_start ? part.start : gap_start;
            part.end = part.end < gap_end ? part.end : gap_end;
            if (part.start < part.end)
                out[count++] = part;
            if (below.items[next].end > gap_end)
                break;
        }
        if (i < above.count)
            out[count++] = above.items[i];
    }
    return count;
}

static bool merge_top_layers(struct overlay *overlay)
{
    size_t layer_count = overlay->layer_starts.count;

    if (layer_count < 2)
        return false;

    struct layer below = layer_at(overlay, layer_count - 2);
    struct layer above = layer_at(overlay, layer_count - 1);

    if (below.count > 2 * above.count)
        return false;

    SCOPED_FREE struct overlay_span *merged =
        xreallocarray(NULL, below.count + 2 * above.count, sizeof(*merged));
    size_t count = flatten(below, above, merged);
    size_t start = overlay->layer_starts.items[layer_count - 2];

    overlay->layer_starts.count--;
    VECTOR_RESIZE(&overlay->spans, start + count);
    memcpy(overlay->spans.items + start, merged, count * sizeof(*merged));
    return true;
}

void overlay_add(struct overlay *overlay, struct overlay_span span)
{
    if (span.start >= span.end)
        return;
    /* Code is mostly generated at rising addresses, which only lengthens the top layer. */
    if (!overlay->spans.count || span.start < VECTOR_LAST(&overlay->spans).end)
        VECTOR_PUSH(&overlay->layer_starts, overlay->spans.count);
    VECTOR_PUSH(&overlay->spans, span);
    while (merge_top_layers(overlay))
        continue;
}

const struct overlay_span *overlay_find(const struct overlay *overlay, uint64_t address)
{
    for (size_t i = overlay->layer_starts.count; i-- > 0;) {
        struct layer layer = layer_at(overlay, i);
        size_t end = VECTOR_UPPER_BOUND(&layer, start, address);

        if (end && address < layer.items[end - 1].end)
            return &layer.items[end - 1];
    }
    return NULL;
}
