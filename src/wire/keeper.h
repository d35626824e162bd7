/* Keeps a link alive from another thread, while its owner does something that may take longer than
 * the peer would wait. The owner must leave the link alone until the keeper is stopped. */
#pragma once

#include "wire/link.h"

struct link_keeper;

struct link_keeper *link_keeper_start(struct wire_link *link);
void link_keeper_stop(struct link_keeper *keeper);
