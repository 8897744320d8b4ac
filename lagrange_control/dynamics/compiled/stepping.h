/* The steps of ../stepping.py, built when first needed with JOINTS, ROWS, SETTLED and MOST_SWEEPS
 * defined. With MANY it takes LANES paths at once. A lone path without dry friction is quicker in
 * plain doubles. */

#include "routine.h"
#include "rows.h"

#define UNROLLED _Pragma("GCC unroll 8")

typedef struct {
    routine *forward;  /* a */
    routine *response; /* for the friction rows R: first R a, then R M^-1 R^T */
    const double *parameters, *damping, *offset, *rows, *levels, *load_friction;
    ptrdiff_t parameter_count, substeps, euler, dry;
    double h, sliding_speed;
} stepping;

/* What changes. x is a stage's q, v and net torque, and y is what the routine makes of them. */
typedef struct {
    real q[JOINTS], v[JOINTS], applied[JOINTS], forces[ROWS];
    real x[3][JOINTS], y[1 + ROWS][ROWS], parameters[];
} work;

#ifdef MANY
static inline lanes magnitude(lanes x) { return (lanes)((lane_bits)x << 1 >> 1); }

static inline lanes saturated(lanes x)
{
    const lane_bits bits = (lane_bits)x, beyond = (lane_bits)(magnitude(x) > 1.0);
    return (lanes)((bits & ~beyond) | (((bits >> 63 << 63) | 0x3ff0000000000000) & beyond));
}

/* Projected Gauss-Seidel. It leaves the accelerations with friction in y[0]. */
static void solve_friction(const stepping *s, work *w)
{
    const lanes(*W)[ROWS] = w->y + 1;
    lanes a[ROWS], start[ROWS];
    UNROLLED for (int k = 0; k < ROWS; k++) {
        a[k] = w->y[0][k];
        UNROLLED for (int j = 0; j < ROWS; j++)
            a[k] -= W[k][j] * w->forces[j];
        start[k] = k < JOINTS ? w->v[k] : (lanes){0};
        for (int i = 0; k >= JOINTS && i < JOINTS; i++)
            start[k] += s->rows[k * JOINTS + i] * w->v[i];
    }
    for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        lane_bits moving = {0};
        UNROLLED for (int k = 0; k < ROWS; k++) {
            lanes level = s->levels[k] - (lanes){0};
            if (k < JOINTS) {
                lanes load = w->x[2][k] - w->forces[k];
                for (int j = JOINTS; j < ROWS; j++)
                    load -= s->rows[j * JOINTS + k] * w->forces[j];
                level += s->load_friction[k] * magnitude(load);
            }
            const lanes own = s->h * W[k][k], scale = 1.0 / (level * own + s->sliding_speed + 1e-300);
            const lanes force = level * saturated((start[k] + own * w->forces[k] + s->h * a[k]) * scale);
            const lanes change = force - w->forces[k];
            w->forces[k] = force;
            UNROLLED for (int j = 0; j < ROWS; j++)
                a[j] -= W[k][j] * change;
            moving |= (lane_bits)(magnitude(own * change) > SETTLED);
        }
        if (!any_lane(moving))
            break;
    }
    UNROLLED for (int i = 0; i < JOINTS; i++)
        w->y[0][i] = a[i];
}
#else
#define solve_friction(s, w) __builtin_unreachable()
#define gather(from, count, columns, to) memcpy(to, (from).data, columns * sizeof(double))
#define scatter(from, count, columns, to, row) memcpy(to, from, columns * sizeof(double))
#endif

/* The accelerations at the stage in x, into y[0]. */
static void accelerate(const stepping *s, work *w)
{
    double *y = (double *)w->y;
    UNROLLED for (int i = 0; i < JOINTS; i++) {
        real net = w->applied[i];
        /* Only a drive with a row of its own can couple the damping of two joints. */
        for (int j = ROWS > JOINTS ? 0 : i; j < (ROWS > JOINTS ? JOINTS : i + 1); j++)
            net -= s->damping[i * JOINTS + j] * w->x[1][j];
        w->x[2][i] = net;
    }
    (s->dry ? s->response : s->forward)((double *)w->parameters, (double *)w->x, &y);
    if (s->dry)
        solve_friction(s, w);
}

static void step(const stepping *s, work *w)
{
    const double h = s->h, weights[4] = {h / 6, h / 3, h / 3, h / 6}, reaches[4] = {h / 2, h / 2, h, 0};
    real dq[JOINTS], dv[JOINTS];
    UNROLLED for (int i = 0; i < JOINTS; i++) {
        w->x[0][i] = w->q[i];
        w->x[1][i] = w->v[i];
        dq[i] = dv[i] = AS_REAL(0.0);
    }
    for (int stage = 0; stage < (s->euler ? 1 : 4); stage++) {
        accelerate(s, w);
        UNROLLED for (int i = 0; i < JOINTS; i++) {
            const real v = w->x[1][i], a = w->y[0][i];
            dq[i] += s->euler ? h * (v + h * a) : weights[stage] * v;
            dv[i] += (s->euler ? h : weights[stage]) * a;
            w->x[0][i] = w->q[i] + reaches[stage] * v;
            w->x[1][i] = w->v[i] + reaches[stage] * a;
        }
    }
    UNROLLED for (int i = 0; i < JOINTS; i++) {
        w->q[i] += dq[i];
        w->v[i] += dv[i];
    }
}

/* Fill `count` paths from their starts. Within a path, q, v and tau are contiguous, and the next
 * path is `apart` bytes on. Returns 0 without memory. */
int SYMBOL(step_paths)(const stepping *s, char *const paths[3], const ptrdiff_t apart[3], ptrdiff_t count, ptrdiff_t torques)
{
    work *w = aligned_alloc(sizeof(real), sizeof(work) + s->parameter_count * sizeof(real));
    if (!w)
        return 0;
    for (ptrdiff_t i = 0; i < s->parameter_count; i++)
        w->parameters[i] = AS_REAL(s->parameters[i]);
    real *const states[3] = {w->q, w->v, w->applied};
#define ROW(which, k) (paths[which] + first * apart[which] + (k) * JOINTS * sizeof(double))
    for (ptrdiff_t first = 0; first < count; first += LANES) {
        memset(w->forces, 0, sizeof w->forces);
        for (int which = 0; which < 2; which++)
            gather(((rows){ROW(which, 0), apart[which], 8}), count - first, JOINTS, states[which]);
        for (ptrdiff_t k = 0; k < torques; k++) {
            gather(((rows){ROW(2, k), apart[2], 8}), count - first, JOINTS, w->applied);
            UNROLLED for (int i = 0; i < JOINTS; i++)
                w->applied[i] -= s->offset[i];
            for (ptrdiff_t substep = 0; substep < s->substeps; substep++)
                step(s, w);
            for (int which = 0; which < 2; which++)
                scatter(states[which], count - first, JOINTS, (double *)ROW(which, k + 1), apart[which] / 8);
        }
    }
    free(w);
    return 1;
}
