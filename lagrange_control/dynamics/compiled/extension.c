/* Kernel: a generated routine as a Python callable. This file is the same for every robot. */

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>

#include <math.h>

#include "drivers.h"

#define MOST_JOINTS 128

typedef struct {
    PyObject_HEAD
    vectorcallfunc call;
    function f;
    batch_runner *run_batch;
    npy_intp most_rows; /* a larger batch is the fallback's to spread over threads */
    int dimensions;
    npy_intp shape[3]; /* a spare place for a batch's length, then that of a result */
    PyObject *parameters; /* the bytes that f.parameters points into */
    PyObject *fallback;   /* gets each call that is not plainly right, or NULL */
} Kernel;

/* Whether an object is an array of native doubles, with states along its last dimension. */
static int holds_states(PyObject *object, int dimensions, npy_intp joints)
{
    PyArrayObject *array = (PyArrayObject *)object;
    return PyArray_CheckExact(object) && PyArray_NDIM(array) == dimensions
        && PyArray_DIM(array, dimensions - 1) == joints && PyArray_TYPE(array) == NPY_DOUBLE
        && PyArray_ISBEHAVED_RO(array);
}

static int all_finite(const double *values, npy_intp count)
{
    lane_bits not_finite = {0};
    npy_intp i = 0;
    for (lanes x; i + LANES <= count; i += LANES) {
        memcpy(&x, values + i, sizeof x);
        not_finite |= (lane_bits)(x - x); /* zero, or else NaN */
    }
    int finite = !any_lane(not_finite << 1);
    for (; i < count; i++)
        finite &= fabs(values[i]) < INFINITY;
    return finite;
}

static PyObject *refuse(void)
{
    return PyErr_Format(PyExc_ValueError, "The arrays do not fit this robot's function.");
}

static int read_state(PyObject *object, npy_intp joints, double *state)
{
    if (!holds_states(object, 1, joints))
        return 0;
    const char *data = PyArray_BYTES((PyArrayObject *)object);
    const npy_intp stride = PyArray_STRIDE((PyArrayObject *)object, 0);
    for (npy_intp i = 0; i < joints; i++)
        state[i] = *(const double *)(data + i * stride);
    return 1;
}

static int convert_state(PyObject *object, npy_intp joints, double *state)
{
    PyObject *array = PyArray_FROMANY(object, NPY_DOUBLE, 1, 1, NPY_ARRAY_IN_ARRAY | NPY_ARRAY_ENSUREARRAY);
    const int fits = array && read_state(array, joints, state);
    if (array && !fits)
        refuse();
    Py_XDECREF(array);
    return fits;
}

static rows rows_of(PyArrayObject *array)
{
    return (rows){PyArray_BYTES(array), PyArray_STRIDE(array, 0), PyArray_STRIDE(array, PyArray_NDIM(array) - 1)};
}

/* A new array, or a tuple of them, with y pointing at the numbers of each. */
static PyObject *new_results(const function *f, int dimensions, const npy_intp *shape, double **y)
{
    PyObject *tuple = f->results > 1 ? PyTuple_New(f->results) : NULL;
    if (f->results > 1 && !tuple)
        return NULL;
    for (npy_intp k = 0; k < f->results; k++) {
        PyObject *array = PyArray_SimpleNew(dimensions, shape, NPY_DOUBLE);
        if (!array) {
            Py_XDECREF(tuple);
            return NULL;
        }
        y[k] = PyArray_DATA((PyArrayObject *)array);
        if (!tuple)
            return array;
        PyTuple_SET_ITEM(tuple, k, array);
    }
    return tuple;
}

/* The same as views of one block. Freeing several large blocks makes malloc return them to the
 * system, and the next call's page faults would cost more than its arithmetic. */
static PyObject *new_block(const function *f, const npy_intp *shape, double **y)
{
    const npy_intp whole[4] = {f->results, shape[0], shape[1], shape[2]};
    PyObject *block = PyArray_SimpleNew(4, whole, NPY_DOUBLE), *tuple = block ? PyTuple_New(f->results) : NULL;
    for (npy_intp k = 0; tuple && k < f->results; k++) {
        PyObject *view = PySequence_GetItem(block, k);
        if (!view) {
            Py_CLEAR(tuple);
            break;
        }
        y[k] = PyArray_DATA((PyArrayObject *)view);
        PyTuple_SET_ITEM(tuple, k, view);
    }
    Py_XDECREF(block);
    return tuple;
}

/* An optimiser's batches are short, and Python's checks would cost more than they do. */
static PyObject *call_batch(const Kernel *self, PyObject *const *arguments, size_t flags)
{
    const function *f = &self->f;
    npy_intp shape[3] = {0, self->shape[1], self->shape[2]}, k = 0;
    rows states[MOST_ARGUMENTS];
    for (; k < f->arguments && holds_states(arguments[k], 2, f->joints); k++) {
        const npy_intp count = PyArray_DIM((PyArrayObject *)arguments[k], 0);
        if (count > self->most_rows || (k && count != shape[0]))
            break;
        shape[0] = count;
        states[k] = rows_of((PyArrayObject *)arguments[k]);
    }
    if (k == f->arguments) {
        double *y[MOST_RESULTS];
        PyObject *results = f->results > 1 ? new_block(f, shape, y) : new_results(f, 1 + self->dimensions, shape, y);
        int status;
        if (!results)
            return NULL;
        Py_BEGIN_ALLOW_THREADS
        status = self->run_batch(f, states, shape[0], y);
        Py_END_ALLOW_THREADS
        if (status > 0)
            return results;
        Py_DECREF(results);
    }
    return PyObject_Vectorcall(self->fallback, arguments, flags, NULL);
}

static PyObject *call(PyObject *object, PyObject *const *arguments, size_t flags, PyObject *names)
{
    const Kernel *self = (Kernel *)object;
    const function *f = &self->f;
    double x[MOST_ARGUMENTS * MOST_JOINTS], scalar, *y[MOST_RESULTS] = {&scalar};
    PyObject *results = NULL;
    if (names || PyVectorcall_NARGS(flags) != f->arguments)
        return PyErr_Format(PyExc_TypeError, "This takes %zd states, by position.", f->arguments);
    for (npy_intp k = 0; k < f->arguments; k++) {
        if (read_state(arguments[k], f->joints, x + k * f->joints))
            continue;
        if (self->fallback)
            return call_batch(self, arguments, flags);
        if (!convert_state(arguments[k], f->joints, x + k * f->joints))
            return NULL;
    }
    if (self->dimensions && !(results = new_results(f, self->dimensions, self->shape + 1, y)))
        return NULL;
    int finite = !self->fallback || all_finite(x, f->arguments * f->joints);
    f->one(f->parameters, x, y);
    for (npy_intp k = 0; self->fallback && f->inverts && k < f->results; k++)
        finite &= all_finite(y[k], f->result_size);
    if (finite)
        return results ? results : PyFloat_FromDouble(scalar);
    Py_XDECREF(results);
    return PyObject_Vectorcall(self->fallback, arguments, flags, NULL);
}

/* batch(*results, *states): fill the results, and tell whether all was finite. */
static PyObject *batch(PyObject *object, PyObject *const *arguments, Py_ssize_t given)
{
    const function *f = &((Kernel *)object)->f;
    PyArrayObject *const *arrays = (PyArrayObject *const *)arguments;
    rows states[MOST_ARGUMENTS];
    double *results[MOST_RESULTS];
    int status;
    if (given != f->results + f->arguments)
        return refuse();
    for (Py_ssize_t k = 0; k < given; k++) {
        const int result = k < f->results;
        if (!holds_states(arguments[k], 2, result ? f->result_size : f->joints)
            || PyArray_DIM(arrays[k], 0) != PyArray_DIM(arrays[0], 0) || (result && !PyArray_ISCARRAY(arrays[k])))
            return refuse();
        if (result)
            results[k] = PyArray_DATA(arrays[k]);
        else
            states[k - f->results] = rows_of(arrays[k]);
    }
    const npy_intp count = PyArray_DIM(arrays[0], 0);
    Py_BEGIN_ALLOW_THREADS
    status = ((Kernel *)object)->run_batch(f, states, count, results);
    Py_END_ALLOW_THREADS
    return status < 0 ? PyErr_NoMemory() : PyBool_FromLong(status);
}

/* rollout(positions, velocities, step): fill both, of shape (N, 1 + steps, n), from their start. */
static PyObject *rollout(PyObject *object, PyObject *arguments)
{
    const function *f = &((Kernel *)object)->f;
    PyArrayObject *arrays[2];
    rows paths[2];
    double step;
    int status;
    if (!PyArg_ParseTuple(arguments, "O!O!d", &PyArray_Type, &arrays[0], &PyArray_Type, &arrays[1], &step))
        return NULL;
    for (int k = 0; k < 2; k++) {
        if (!holds_states((PyObject *)arrays[k], 3, f->joints) || !PyArray_ISWRITEABLE(arrays[k])
            || !PyArray_SAMESHAPE(arrays[k], arrays[0]) || PyArray_DIM(arrays[k], 1) < 2
            || PyArray_STRIDE(arrays[k], 1) != 8 * f->joints || PyArray_STRIDE(arrays[k], 2) != 8)
            return refuse();
        paths[k] = rows_of(arrays[k]);
    }
    const npy_intp count = PyArray_DIM(arrays[0], 0), steps = PyArray_DIM(arrays[0], 1) - 1;
    Py_BEGIN_ALLOW_THREADS
    status = run_rollout(f, paths, count, steps, step);
    Py_END_ALLOW_THREADS
    return status < 0 ? PyErr_NoMemory() : PyBool_FromLong(status);
}

/* Kernel(one, many, run_batch, most_rows, parameters, joints, arguments, results, inverts, dimensions, rows, columns[, fallback]) */
static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    Kernel kernel = {.call = call};
    function *f = &kernel.f;
    unsigned long long one, many, run_batch;
    if (!PyArg_ParseTuple(arguments, "KKKnSnnnpinn|O", &one, &many, &run_batch, &kernel.most_rows,
                          &kernel.parameters, &f->joints, &f->arguments, &f->results, &f->inverts,
                          &kernel.dimensions, &kernel.shape[1], &kernel.shape[2], &kernel.fallback))
        return NULL;
    if (f->joints > MOST_JOINTS || f->arguments > MOST_ARGUMENTS || f->results > MOST_RESULTS)
        return refuse();
    f->one = (routine *)(uintptr_t)one;
    f->many = (routine *)(uintptr_t)many;
    kernel.run_batch = (batch_runner *)(uintptr_t)run_batch;
    f->parameters = (const double *)PyBytes_AS_STRING(kernel.parameters);
    f->parameter_count = PyBytes_GET_SIZE(kernel.parameters) / sizeof(double);
    f->result_size = kernel.shape[1] * kernel.shape[2];
    Kernel *self = (Kernel *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    kernel.ob_base = self->ob_base;
    *self = kernel;
    Py_INCREF(self->parameters);
    Py_XINCREF(self->fallback);
    return (PyObject *)self;
}

static void destroy(PyObject *object)
{
    Py_DECREF(((Kernel *)object)->parameters);
    Py_XDECREF(((Kernel *)object)->fallback);
    Py_TYPE(object)->tp_free(object);
}

static PyMethodDef methods[] = {
    {"batch", (PyCFunction)(void (*)(void))batch, METH_FASTCALL, NULL},
    {"rollout", rollout, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyTypeObject kernel_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lagrange_kernels.Kernel",
    .tp_basicsize = sizeof(Kernel),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Kernel, call),
    .tp_call = PyVectorcall_Call,
    .tp_new = create,
    .tp_dealloc = destroy,
    .tp_methods = methods,
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lagrange_kernels", .m_size = -1};

PyMODINIT_FUNC PyInit_lagrange_kernels(void)
{
    import_array();
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &kernel_type) < 0)
        Py_CLEAR(module);
    return module;
}
