/* Chooses the kernel map behind each of a script's maps. */
#pragma once

#include "compile/checker.h"

/* Fills in the checker's maps, and lists them in the plan. */
struct error *lay_out_maps(struct checker *checker, struct plan *plan) MUST_CHECK;
