/* Between arrays with a row for each sample, and vectors with a lane for each. */

#pragma once

#include <stddef.h>

#include "lanes.h"

/* States in memory, `row` bytes apart. Their joints are `column` bytes apart. */
typedef struct {
    char *data;
    ptrdiff_t row, column;
} rows;

#if LANES == 8
#define EACH(at) at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)
#elif LANES == 4
#define EACH(at) at(0), at(1), at(2), at(3)
#else
#define EACH(at) at(0), at(1)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, at) __builtin_shufflevector(a, b, EACH(at))
#else
#define SHUFFLE(a, b, at) __builtin_shuffle(a, b, (lane_bits){EACH(at)})
#endif

/* Two adjacent numbers move as one. Each 2 x 2 block of two vectors is then transposed. */
typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
typedef union {
    lanes whole;
    pair pairs[LANES / 2];
} paired;
#define FIRSTS(lane) (lane % 2 ? LANES + lane - 1 : lane)
#define SECONDS(lane) (lane % 2 ? LANES + lane : lane + 1)

/* One vector for each column, from `count` rows. The last row fills any spare lanes. */
static inline void gather(rows from, ptrdiff_t count, ptrdiff_t columns, lanes *to)
{
    ptrdiff_t i = 0, row = from.row;
    if (count >= LANES && from.column == sizeof(double)) {
        for (; i + 1 < columns; i += 2, from.data += sizeof(pair)) {
#define EVEN(lane) (*(const pair *)(from.data + (lane & ~1) * row))[lane % 2]
#define ODD(lane) (*(const pair *)(from.data + (lane | 1) * row))[lane % 2]
            const lanes even = {EACH(EVEN)}, odd = {EACH(ODD)};
            to[i] = SHUFFLE(even, odd, FIRSTS);
            to[i + 1] = SHUFFLE(even, odd, SECONDS);
        }
    }
#define AT(lane) *(const double *)(from.data + (lane < count ? lane : count - 1) * row)
    for (; i < columns; i++, from.data += from.column)
        to[i] = (lanes){EACH(AT)};
}

/* The first `count` lanes, into rows of adjacent numbers that are `row` numbers apart. */
static inline void scatter(const lanes *from, ptrdiff_t count, ptrdiff_t columns, double *to, ptrdiff_t row)
{
    ptrdiff_t i = 0;
    for (; count >= LANES && i + 1 < columns; i += 2) {
        const paired even = {SHUFFLE(from[i], from[i + 1], FIRSTS)};
        const paired odd = {SHUFFLE(from[i], from[i + 1], SECONDS)};
#pragma GCC unroll 4
        for (int k = 0; k < LANES / 2; k++) {
            *(pair *)(to + 2 * k * row + i) = even.pairs[k];
            *(pair *)(to + (2 * k + 1) * row + i) = odd.pairs[k];
        }
    }
    for (; i < columns; i++)
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++)
            if (lane < count)
                to[lane * row + i] = from[i][lane];
}
