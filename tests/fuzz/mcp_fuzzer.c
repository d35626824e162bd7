/* A libFuzzer target for what an MCP client can send. Whatever comes back must be JSON-RPC. */
#include "mcp/conversation.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* So that no input can open a file, dial a host or start a capture. */
static struct error *refuse(struct backend *backend, const struct backend_request *request,
                            struct buffer *body)
{
    (void)backend;
    (void)body;
    return error_new("%s is not available", request->operation->name);
}

static void check_line(void *context, const char *line, size_t size)
{
    json_auto_t *value = json_loadb(line, size, 0, NULL);
    const json_t *message = json_is_array(value) ? json_array_get(value, 0) : value;

    (void)context;
    if (memchr(line, '\n', size) != line + size - 1 || !has_text_at(message, "jsonrpc", "2.0"))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct backend backend = {.call = refuse};
    struct toolbox toolbox = {&backend, .prefix = "hotline_", .allows_trace = true,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    struct conversation *conversation;

    if (size == 0 || failed(conversation_open(&toolbox, check_line, NULL, &conversation)))
        return 0;
    conversation_receive(conversation, (const char *)data, size / 2);
    conversation_receive(conversation, (const char *)data + size / 2, size - size / 2);
    conversation_end_input(conversation);
    conversation_close(conversation);
    return 0;
}
