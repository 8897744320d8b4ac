/* The widest vector of doubles that this processor has, and sines and cosines of one. */

#pragma once

#include <stdint.h> /* and no math.h: each routine would take longer to build */

#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX__)
#define LANES 4
#else
#define LANES 2
#endif

typedef double lanes __attribute__((vector_size(8 * LANES), may_alias));
typedef uint64_t lane_bits __attribute__((vector_size(8 * LANES), may_alias));

static inline int any_lane(lane_bits bits)
{
    uint64_t any = 0;
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++)
        any |= bits[lane];
    return any != 0;
}

/* Up to here, the number of quarter turns times a 33-bit part of pi/2 is exact. */
#define LARGEST_QUICK_ANGLE 1e6

/* Within 3e-16, without a branch: x = k pi/2 + r, then Chebyshev fits in r^2 for |r| <= pi/4. */
static inline void quick_sine_cosine(lanes x, lanes *sine, lanes *cosine)
{
    const double rounder = 0x1.8p52; /* adding it leaves an integer, in the lowest bits */
    const lanes shifted = x * 0.6366197723675814 + rounder, k = shifted - rounder;
    const lanes r = (x - k * 0x1.921fb544p0) - k * 0x1.0b4611a626331p-34;
    const lanes r2 = r * r, r4 = r2 * r2;
    const lanes odd = (r2 * 0.008333333333330948 - 0.16666666666666666)
        + r4 * ((r2 * 2.7557316101617874e-06 - 0.00019841269836756774)
                + r4 * (r2 * 1.5918115263265974e-10 - 2.505113165023518e-08));
    const lanes even = (r2 * -0.0013888888888887398 + 0.041666666666666664)
        + r4 * ((r2 * -2.7557317271145144e-07 + 2.480158729876456e-05)
                + r4 * (r2 * -1.1382623647474604e-11 + 2.087614614655861e-09));
    const lane_bits s = (lane_bits)(r + r * r2 * odd), c = (lane_bits)((1.0 - 0.5 * r2) + r4 * even);

    /* Each quarter turn swaps the two, and changes one's sign. */
    const lane_bits quarters = (lane_bits)shifted, swap = (s ^ c) & -(quarters & 1);
    *sine = (lanes)(s ^ swap ^ ((quarters & 2) << 62));
    *cosine = (lanes)(c ^ swap ^ (((quarters + 1) & 2) << 62));
}

static __attribute__((noinline, cold, unused)) void
slow_sines_cosines(const lanes *angles, int count, lanes *sines, lanes *cosines)
{
    for (int i = 0; i < count; i++)
        for (int lane = 0; lane < LANES; lane++)
            if (__builtin_fabs(angles[i][lane]) > LARGEST_QUICK_ANGLE) {
                sines[i][lane] = __builtin_sin(angles[i][lane]);
                cosines[i][lane] = __builtin_cos(angles[i][lane]);
            }
}

static inline void sines_cosines(const lanes *angles, int count, lanes *sines, lanes *cosines)
{
    lane_bits large = {0};
    for (int i = 0; i < count; i++) {
        quick_sine_cosine(angles[i], &sines[i], &cosines[i]);
        large |= (lane_bits)((lanes)((lane_bits)angles[i] << 1 >> 1) > LARGEST_QUICK_ANGLE);
    }
    if (any_lane(large))
        slow_sines_cosines(angles, count, sines, cosines);
}
