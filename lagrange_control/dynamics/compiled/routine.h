/* What a robot's generated routines are written in. They are compiled twice: for one state, and
 * with MANY defined for LANES states at once. Each reads parameters p and states x, and fills y. */

#pragma once

#include "lanes.h"

#ifdef MANY
typedef lanes real;
#define SYMBOL(name) name##_many
#define VECTORS(count) (count)
#define ENTRY(vectors, i) vectors[i]
#define AS_REAL(value) ((value) - (lanes){0}) /* also where the value is a constant */
#else
typedef double real; /* the lanes then hold the angles of different joints */
#define SYMBOL(name) name##_one
#define VECTORS(count) (((count) + LANES - 1) / LANES)
#define ENTRY(vectors, i) vectors[(i) / LANES][(i) % LANES]
#define AS_REAL(value) (value)
#endif

#define ROUTINE(name) void SYMBOL(name)(const real *restrict p, const real *restrict x, real *const y[])
