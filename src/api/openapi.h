/* The table of operations and the files of api/schemas, as OpenAPI 3.1 and JSON Schema. */
#pragma once

#include "api/operation.h"

struct error *openapi_document(json_t **document) MUST_CHECK;
/* Of one parameter's value, with its help and its default. */
json_t *parameter_schema(const struct parameter *parameter);
