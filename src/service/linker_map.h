/* The functions in a map file of GNU ld, gold or lld. It has no build id, and GNU ld's leaves out
 * static functions, so it is believed only as far as it agrees with where the device saw functions
 * start. Threads may share it. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct linker_map;

struct error *linker_map_open(const char *path, struct linker_map **map) MUST_CHECK;
/* Accepts NULL. */
void linker_map_close(struct linker_map *map);
size_t linker_map_symbol_count(const struct linker_map *map);

/* Names the unnamed frames of the program that is called as the map is, or as what was linked. */
void linker_map_name_frames(struct linker_map *map, struct profile *profile);
