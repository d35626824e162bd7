#include "sys/sudo.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static bool read_id(const char *variable, uint32_t *id)
{
    const char *text = getenv(variable);
    char *end = NULL;
    unsigned long long number = text ? strtoull(text, &end, 10) : 0;

    *id = (uint32_t)number;
    return text && end != text && *end == '\0' && number < UINT32_MAX;
}

struct sudo_caller sudo_caller(void)
{
    uint32_t uid;
    uint32_t gid;

    if (geteuid() != 0 || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || uid == 0)
        return NO_SUDO_CALLER;
    return (struct sudo_caller){uid, gid};
}
