/* The threads that a target has now. */
#pragma once

#include "sample/session.h"

/* `tracker` knows the processes of a family. */
void target_list_threads(const struct session *session, const struct tracker *tracker,
                         struct task_ids *ids);
