/* A libFuzzer target for /proc/PID/cgroup, whose paths any user with a systemd session may choose.
 */
#include "base/buffer.h"
#include "fleet/push/owner.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(membership_deinit) struct membership membership = {0};
    const struct owner *owner = &membership.followed;
    SCOPED_BUFFER(text);

    buffer_append(&text, data, size);
    membership_read(&membership, buffer_string(&text));
    if ((owner->container && !*owner->container) || (owner->unit && !*owner->unit))
        abort();
    return 0;
}
