/* Where a uprobe may go. A breakpoint in the middle of an instruction corrupts the program, so a
 * site that cannot be shown to be safe carries a refusal. */
#pragma once

#include "base/map.h"
#include "probe/user_site.h"

struct user_site *uprobe_site_in(struct probe_search *search, struct binary *binary,
                                 const struct binary_symbol *function, uint64_t offset);
/* Only with --unsafe. An address that the file does not map is taken for an offset in it. */
struct user_site *uprobe_site_outside_functions(struct probe_search *search, struct binary *binary,
                                                uint64_t address);
/* Refuses the site, or with --unsafe only warns. */
void uprobe_site_object(struct probe_search *search, struct user_site *site, const char *danger);

/* Adds, as keys, the addresses of the functions that an indirect function chooses from. */
void uprobe_find_implementations(const struct binary *binary, const struct binary_symbol *resolver,
                                 struct map *addresses);
