/* Bytes or text under construction. All zeros is an empty buffer. */
#pragma once

#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_deinit(struct buffer *buffer);
#define SCOPED_BUFFER(name) CLEANUP(buffer_deinit) struct buffer name = {0}

/* Makes room for `size` more bytes and returns where they start, without counting them. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_byte(struct buffer *buffer, uint8_t byte);
void buffer_append_string(struct buffer *buffer, const char *text);
/* Percent-encodes all but letters, digits and "/-._~". */
void buffer_append_url_text(struct buffer *url, const char *text);
void buffer_append_uleb(struct buffer *buffer, uint64_t value);
void buffer_append_sleb(struct buffer *buffer, int64_t value);
void buffer_append_hex(struct buffer *buffer, const void *data, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* The content with a terminator after it, valid until the buffer changes. */
char *buffer_string(struct buffer *buffer);
/* The same, for the caller to free. The buffer is left empty. */
char *buffer_take_string(struct buffer *buffer);
