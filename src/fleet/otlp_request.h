/* A batch as an ExportProfilesServiceRequest of opentelemetry-proto 1.10 and 1.11. */
#pragma once

#include "base/buffer.h"
#include "fleet/batch.h"

/* Each series is a resource with one profile. A batch always gives the same bytes. */
void otlp_write_request(const struct batch *batch, struct buffer *request);
