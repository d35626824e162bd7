/* A guest's link to an agent. A thread keeps it alive, and passes its messages to and from a link
 * within this process, whose owner is therefore free to block, as on a terminal that is paused. */
#pragma once

#include "wire/link.h"

struct guest_link;

/* Dials "HOST[:PORT]". The thread takes no signals. */
struct error *guest_link_open(const char *address, const char *pairing_code,
                              struct guest_link **guest) MUST_CHECK;
/* It ends after the far one has, once all that came has been received. */
struct wire_link *guest_link_near_end(struct guest_link *guest);
/* Returns what had ended the far link, if anything had. */
struct error *guest_link_close(struct guest_link *guest) MUST_CHECK;
