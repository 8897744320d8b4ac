/* The loop over a batch. It is built with JOINTS defined, so that moving the states unrolls. */

#include "rows.h"

batch_runner run_batch;

int run_batch(const function *f, const rows *states, ptrdiff_t count, double *const results[])
{
    const ptrdiff_t inputs = JOINTS * f->arguments, size = f->result_size;
    lanes *parameters = aligned_alloc(sizeof(lanes), (f->parameter_count + inputs + f->results * size) * sizeof(lanes));
    if (!parameters)
        return -1;
    for (ptrdiff_t i = 0; i < f->parameter_count; i++)
        parameters[i] = f->parameters[i] - (lanes){0};
    lanes *x = parameters + f->parameter_count;
    double *y[MOST_RESULTS];
    for (ptrdiff_t k = 0; k < f->results; k++)
        y[k] = (double *)(x + inputs + k * size);
    lane_bits not_finite = {0}; /* x - x is zero, or else NaN */
    for (ptrdiff_t first = 0; first < count; first += LANES) {
        for (ptrdiff_t k = 0; k < f->arguments; k++) {
            rows block = states[k];
            block.data += first * block.row;
            not_finite |= gather(block, count - first, JOINTS, x + k * JOINTS);
            if (first + 5 * LANES <= count) /* these rows arrive from memory while we compute */
#pragma GCC unroll 8
                for (int lane = 4 * LANES; lane < 5 * LANES; lane++)
                    __builtin_prefetch(block.data + lane * block.row);
        }
        for (ptrdiff_t k = 0; size > JOINTS && k < f->results && first + LANES <= count; k++)
            for (ptrdiff_t i = 0; i < LANES * size; i += 8) /* and so do large results' cache lines */
                __builtin_prefetch(results[k] + first * size + i, 1);
        f->many((double *)parameters, (double *)x, y);
        if (f->inverts)
#pragma GCC unroll 4
            for (ptrdiff_t i = inputs; i < inputs + f->results * size; i++)
                not_finite |= (lane_bits)(x[i] - x[i]);
        for (ptrdiff_t k = 0; k < f->results; k++) {
            if (size == JOINTS)
                scatter((lanes *)y[k], count - first, JOINTS, results[k] + first * size, JOINTS);
            else
                scatter((lanes *)y[k], count - first, size, results[k] + first * size, size);
        }
    }
    free(parameters);
    return !any_lane(not_finite << 1);
}
