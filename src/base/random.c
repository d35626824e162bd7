#include "base/random.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct error *random_fill(void *data, size_t size)
{
    SCOPED_FD device = -1;

    for (size_t done = 0; done < size;) {
        uint8_t *rest = (uint8_t *)data + done;
        ssize_t got = device < 0 ? syscall(SYS_getrandom, rest, size - done, 0)
                                 : read(device, rest, size - done);

        if (got > 0)
            done += (size_t)got;
        else if (got < 0 && errno == EINTR)
            continue;
        /* Linux has the call since 3.17. */
        else if (device >= 0 || (device = open("/dev/urandom", O_RDONLY | O_CLOEXEC)) < 0)
            return error_system(errno, "cannot get random numbers from /dev/urandom");
    }
    return NULL;
}

struct error *random_token(char **token)
{
    SCOPED_BUFFER(text);
    uint8_t bits[16];

    TRY(random_fill(bits, sizeof(bits)));
    buffer_append_hex(&text, bits, sizeof(bits));
    *token = buffer_take_string(&text);
    return NULL;
}
