/* Under sudo, root is only borrowed for sampling: commands and files are the calling user's. */
#pragma once

#include <sys/types.h>

struct sudo_caller {
    uid_t uid;
    gid_t gid;
};

#define NO_SUDO_CALLER ((struct sudo_caller){(uid_t)-1, (gid_t)-1})

struct sudo_caller sudo_caller(void);
