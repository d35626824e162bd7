#include "base/buffer.h"

#include "base/vector.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (!buffer->data || size > buffer->capacity - buffer->size)
        buffer->data = vector_grow(buffer->data, &buffer->capacity, buffer->size + size, 1);
    return buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

void buffer_append_string(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_uleb(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_append_byte(buffer, (uint8_t)value | 0x80);
    buffer_append_byte(buffer, (uint8_t)value);
}

void buffer_append_sleb(struct buffer *buffer, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        buffer_append_byte(buffer, (uint8_t)value | 0x80);
    buffer_append_byte(buffer, value & 0x7f);
}

void buffer_append_hex(struct buffer *buffer, const void *data, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;

    for (size_t i = 0; i < size; i++) {
        buffer_append_byte(buffer, digits[bytes[i] >> 4]);
        buffer_append_byte(buffer, digits[bytes[i] & 15]);
    }
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    for (size_t room = 64;;) {
        va_list copy;

        va_copy(copy, arguments);
        int length = vsnprintf((char *)buffer_reserve(buffer, room), room, format, copy);
        va_end(copy);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

char *buffer_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer->data;
}

char *buffer_take_string(struct buffer *buffer)
{
    char *text = buffer_string(buffer);

    *buffer = (struct buffer){0};
    return text;
}

void buffer_append_url_text(struct buffer *url, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if ((*at < 0x80 && isalnum(*at)) || strchr("/-._~", *at))
            buffer_append_byte(url, *at);
        else
            buffer_printf(url, "%%%02X", *at);
    }
}
