#include "service/plain_name.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

enum {
    RUST_HASH_DIGITS = 16
};

/* A bare number is no such mark: Go's closures are "main.func1.2". */
static const char *const clone_kinds[] = {
    "isra", "constprop", "part", "cold", "lto_priv", "localalias", "llvm", "__uniq", "specialized",
};

static size_t clone_mark_length(const char *text)
{
    for (size_t i = 0; *text == '.' && i < COUNT_OF(clone_kinds); i++) {
        if (!text_starts_with(text + 1, clone_kinds[i]))
            continue;

        size_t length = 1 + strlen(clone_kinds[i]);

        while (text[length] == '.' && text[length + 1] >= '0' && text[length + 1] <= '9')
            length += 1 + strspn(text + length + 1, "0123456789");
        return length;
    }
    return 0;
}

static size_t mark_length(const char *text)
{
    if (text_starts_with(text, " [clone .") || text_starts_with(text, " (.")) {
        const char *end = strchr(text, text[1] == '[' ? ']' : ')');

        return end ? (size_t)(end + 1 - text) : 0;
    }
    if (text_starts_with(text, "::h") && strspn(text + 3, "0123456789abcdef") == RUST_HASH_DIGITS)
        return 3 + RUST_HASH_DIGITS;
    return clone_mark_length(text);
}

size_t plain_name_length(const char *name)
{
    size_t plain = *name != '\0';

    for (size_t at = plain; name[at];) {
        size_t mark = strchr(" .:", name[at]) ? mark_length(name + at) : 0;

        at += mark ? mark : 1;
        if (!mark)
            plain = at;
    }
    return plain;
}
