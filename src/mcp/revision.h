/* The revisions of the Model Context Protocol, and what each one's clients know. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct revision {
    const char *name;
    bool has_batches;
    bool has_hints;        /* a tool's annotations, and the message of a progress report */
    bool has_structure;    /* output schemas, structured content and titles */
    bool omits_unknown_id; /* from an error; before, it was null */
    bool is_stateless;     /* no `initialize`: each request names its revision */
};

/* NULL when it is not one that we speak. */
const struct revision *revision_named(const char *name);
/* What `initialize` answers to a client that wants `name`. */
const struct revision *revision_for_handshake(const char *name);
/* Newest first. */
json_t *revision_names(void);
