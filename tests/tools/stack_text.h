/* A stack with everything that a store must keep of it, as one line. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

#include <inttypes.h>

static inline void append_frame_text(struct buffer *out, const struct profile *profile,
                                     const struct frame *frame)
{
    const struct object *object = &profile->objects.items[frame->object];
    bool has_line = profile->locations.items[frame->location].line;

    if (frame->kind == FRAME_CUT) {
        buffer_printf(out, "cut %s", cut_reason_describe((unsigned)frame->address)->name);
        return;
    }
    for (uint32_t at = frame->location; at; at = profile->locations.items[at].inlined_into) {
        const struct location *location = &profile->locations.items[at];
        const struct function *function = &profile->functions.items[location->function];

        buffer_printf(out, "%s%s %s:%u < ", profile_text(profile, function->name),
                      function->is_unnamed ? "?" : "", profile_text(profile, location->file),
                      location->line);
    }
    buffer_printf(out, "%s %s kind %u", profile_text(profile, object->path),
                  profile_text(profile, object->identity), (unsigned)frame->kind);
    if (frame->kind == FRAME_NATIVE && !has_line)
        buffer_printf(out, " at %" PRIx64, frame->address);
}

/* Outermost first, with a ';' before each frame. */
static inline void append_stack_text(struct buffer *out, const struct profile *profile,
                                     uint32_t stack)
{
    if (!stack)
        return;
    append_stack_text(out, profile, profile->stacks.items[stack].caller);
    buffer_append_byte(out, ';');
    append_frame_text(out, profile, &profile->frames.items[profile->stacks.items[stack].frame]);
}
