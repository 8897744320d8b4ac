/* Routines, and the way between arrays with a row for each sample and vectors with a lane for each. */

#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "lanes.h"

/* States in memory, `row` bytes apart. Their joints are `column` bytes apart. */
typedef struct {
    char *data;
    ptrdiff_t row, column;
} rows;

#define MOST_ARGUMENTS 3
#define MOST_RESULTS 3

typedef void routine(const double *parameters, const double *states, double *const results[]);

typedef struct {
    routine *one, *many;
    const double *parameters;
    ptrdiff_t parameter_count, joints, arguments, results, result_size;
    ptrdiff_t inverts; /* finite states can then give results that are not */
} function;

/* Returns 1 if all the states (and what an inversion gave) were finite, 0 if not, and -1 without
 * memory. Each robot's library has one, from batch.h. */
typedef int batch_runner(const function *f, const rows *states, ptrdiff_t count, double *const results[]);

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

#if LANES == 4 && !defined(__clang__) /* GCC would load the four numbers one by one */
#define JOINED(low, high) __builtin_ia32_vinsertf128_pd256(__builtin_ia32_pd256_pd(low), high, 1)
#endif

/* One vector for each column, from `count` rows. The last row fills any spare lanes. The result
 * has the bits of NaN in each lane that holds a number that is not finite. */
static inline lane_bits gather(rows from, ptrdiff_t count, ptrdiff_t columns, lanes *to)
{
    lane_bits not_finite = {0};
    if (count >= LANES && from.column == sizeof(double) && columns > 1) {
#pragma GCC unroll 4
        for (ptrdiff_t next = 0; next < columns; next += 2) {
            const ptrdiff_t i = next + 1 < columns ? next : next - 1; /* the last pair may overlap */
#define PAIR(lane) *(const pair *)(from.data + (lane) * from.row + i * sizeof(double))
#ifdef JOINED
            const lanes even = JOINED(PAIR(0), PAIR(2)), odd = JOINED(PAIR(1), PAIR(3));
#else
#define EVEN(lane) (PAIR(lane & ~1))[lane % 2]
#define ODD(lane) (PAIR(lane | 1))[lane % 2]
            const lanes even = {EACH(EVEN)}, odd = {EACH(ODD)};
#endif
            const lanes left = SHUFFLE(even, odd, FIRSTS), right = SHUFFLE(even, odd, SECONDS);
            if (i == next) {
                to[i] = left;
                not_finite |= (lane_bits)(left - left);
            }
            to[i + 1] = right;
            not_finite |= (lane_bits)(right - right);
        }
        return not_finite;
    }
#define AT(lane) *(const double *)(from.data + (lane < count ? lane : count - 1) * from.row)
    for (ptrdiff_t i = 0; i < columns; i++, from.data += from.column) {
        to[i] = (lanes){EACH(AT)};
        not_finite |= (lane_bits)(to[i] - to[i]);
    }
    return not_finite;
}

/* The first `count` lanes, into rows of adjacent numbers that are `row` numbers apart. */
static inline void scatter(const lanes *from, ptrdiff_t count, ptrdiff_t columns, double *to, ptrdiff_t row)
{
    if (count < LANES || columns == 1) {
        for (int lane = 0; lane < LANES && lane < count; lane++)
            for (ptrdiff_t i = 0; i < columns; i++)
                to[lane * row + i] = from[i][lane];
        return;
    }
#pragma GCC unroll 4
    for (ptrdiff_t next = 0; next < columns; next += 2) {
        const ptrdiff_t i = next + 1 < columns ? next : next - 1;
        const paired even = {SHUFFLE(from[i], from[i + 1], FIRSTS)};
        const paired odd = {SHUFFLE(from[i], from[i + 1], SECONDS)};
#pragma GCC unroll 4
        for (int k = 0; k < LANES / 2; k++) {
            *(pair *)(to + 2 * k * row + i) = even.pairs[k];
            *(pair *)(to + (2 * k + 1) * row + i) = odd.pairs[k];
        }
    }
}
