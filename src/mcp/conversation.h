/* The Model Context Protocol with one client, over any stream of bytes. One thread calls these;
 * each tool runs on a thread of its own. */
#pragma once

#include "mcp/tool.h"

struct conversation;

/* Is given one whole line at a time, on any thread. */
typedef void line_sink(void *context, const char *line, size_t size);

struct error *conversation_open(struct toolbox *toolbox, line_sink *sink, void *context,
                                struct conversation **conversation) MUST_CHECK;
void conversation_receive(struct conversation *conversation, const char *data, size_t size);
/* Reports progress, and returns how many calls still run. To be called a few times a second. */
size_t conversation_tick(struct conversation *conversation);
/* Recordings and traces end now, and every call is still answered. */
void conversation_end_input(struct conversation *conversation);
void conversation_cancel_all(struct conversation *conversation);
/* Waits for the calls that still run. */
void conversation_close(struct conversation *conversation);
