/* The parts of PerfLens's replies. They count samples, and know only the line that was running. */
#pragma once

#include "api/view_request.h"

/* Members: "flamegraph" and "function_summary". */
void put_perflens_profile(struct buffer *out, const struct viewing *viewing);
/* The member "source_files", and with `has_text` also "source". */
void put_perflens_files(struct buffer *out, const struct viewing *viewing,
                        struct source_tree *sources, bool has_text);
/* The member "lines". Returns false, having written nothing, if no sample ran in that file. */
bool put_perflens_lines(struct buffer *out, const struct viewing *viewing,
                        struct source_tree *sources, const char *path);
/* Members: "total_samples" and "threads", each with its top functions. */
void put_perflens_threads(struct buffer *out, const struct viewing *viewing);

/* A PerEventEntry. */
void put_perflens_entry(struct buffer *out, const char *key, const struct viewing *viewing,
                        struct hub *hub, bool has_text);
/* The member "per_event", for which it opens a view of each event that has samples. */
struct error *put_perflens_events(struct reply *reply, struct viewing *viewing, struct hub *hub,
                                  bool has_text) MUST_CHECK;
