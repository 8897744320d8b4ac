/* A generated routine with its sizes, and the loop that runs it through time. It needs no Python. */

#pragma once

#include <stdlib.h>
#include <string.h>

#include "rows.h"

#define MOST_ARGUMENTS 3
#define MOST_RESULTS 3

typedef void routine(const double *parameters, const double *states, double *const results[]);

typedef struct {
    routine *one, *many;
    const double *parameters;
    ptrdiff_t parameter_count, joints, arguments, results, result_size;
    int inverts; /* finite states can then give results that are not */
} function;

/* Returns 1 if all the states (and what an inversion gave) were finite, 0 if not, and -1 without
 * memory. Each robot's library has one, from batch.h. */
typedef int batch_runner(const function *f, const rows *states, ptrdiff_t count, double *const results[]);

/* Memory for the parameters, repeated in `width` lanes, followed by `extra` vectors. */
static inline double *workspace(const function *f, int width, ptrdiff_t extra)
{
    double *memory = aligned_alloc(sizeof(lanes), (f->parameter_count + extra) * sizeof(lanes));
    for (ptrdiff_t i = 0; memory && i < f->parameter_count * width; i++)
        memory[i] = f->parameters[width == 1 ? i : i / LANES];
    return memory;
}

/* One classical Runge-Kutta step of `state`, which is `size` positions and then the velocities.
 * `x` holds a stage's q, v and zero torques, followed by room for 3 * size more numbers. */
static inline void runge_kutta(routine *forward, const double *parameters, ptrdiff_t size, double h,
                               double *restrict state, double *x)
{
    const double weights[4] = {h / 6, h / 3, h / 3, h / 6}, reaches[4] = {h / 2, h / 2, h, 0};
    double *a = x + 3 * size, *change = a + size;
    for (ptrdiff_t i = 0; i < 2 * size; i++) {
        x[i] = state[i];
        change[i] = 0;
    }
    for (int stage = 0; stage < 4; stage++) {
        forward(parameters, x, &a);
        for (ptrdiff_t q = 0, v = size; q < size; q++, v++) {
            change[q] += weights[stage] * x[v];
            change[v] += weights[stage] * a[q];
            x[q] = state[q] + reaches[stage] * x[v];
            x[v] = state[v] + reaches[stage] * a[q];
        }
    }
    for (ptrdiff_t i = 0; i < 2 * size; i++)
        state[i] += change[i];
}

/* Fill `count` paths of positions and of velocities, from the first state of each. */
static inline int run_rollout(const function *f, const rows *paths, ptrdiff_t count, ptrdiff_t steps, double h)
{
    const int width = count == 1 ? 1 : LANES;
    const ptrdiff_t n = f->joints, size = n * width;
    double *parameters = workspace(f, width, 8 * n);
    if (!parameters)
        return -1;
    double *state = parameters + f->parameter_count * width, *x = state + 2 * size;
    memset(x + 2 * size, 0, size * sizeof(double));
    for (ptrdiff_t first = 0; first < count; first += width) {
        rows block[2] = {paths[0], paths[1]};
        for (int k = 0; k < 2; k++) {
            block[k].data += first * block[k].row;
            if (width == 1)
                memcpy(state + k * size, block[k].data, n * sizeof(double));
            else
                gather(block[k], count - first, n, (lanes *)(state + k * size));
        }
        for (ptrdiff_t step = 1; step <= steps; step++) {
            runge_kutta(width == 1 ? f->one : f->many, parameters, size, h, state, x);
            for (int k = 0; k < 2; k++) {
                double *to = (double *)block[k].data + step * n;
                if (width == 1)
                    memcpy(to, state + k * size, n * sizeof(double));
                else
                    scatter((lanes *)(state + k * size), count - first, n, to, block[k].row / 8);
            }
        }
    }
    free(parameters);
    return 1;
}
