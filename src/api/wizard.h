/* The answers given so far to PerfLens's set-up wizard. Threads may share it. */
#pragma once

#include "api/operation.h"

struct wizard *wizard_new(void);
void wizard_free(struct wizard *wizard);
/* Takes `answers`, an object. Accepts NULL for `wizard`. */
void wizard_update(struct wizard *wizard, json_t *answers);

extern const struct operation operation_get_wizard;
extern const struct operation operation_put_wizard;
