#include "fleet/destination.h"

#include <strings.h>

static const struct destination_kind *const KINDS[] = {
    &destination_clickhouse,
    &destination_pyroscope,
    &destination_otlp,
};

struct error *destination_kind_of(const char *url, const struct destination_kind **kind)
{
    size_t length = strcspn(url, "+:");
    SCOPED_BUFFER(schemes);

    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        *kind = KINDS[i];
        if (strlen(KINDS[i]->scheme) == length && strncasecmp(url, KINDS[i]->scheme, length) == 0)
            return NULL;
        buffer_printf(&schemes, "%s%s://", i ? ", " : "", KINDS[i]->scheme);
    }
    /* Any part of a malformed URL may be a password. */
    return error_hint(error_usage("the URL must start with one of %s", buffer_string(&schemes)),
                      "%s://HOST, or %s+https://HOST for TLS", KINDS[0]->scheme, KINDS[0]->scheme);
}
