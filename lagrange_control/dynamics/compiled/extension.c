/* A generated routine as a Python callable. This file is the same for every robot. */

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>

#include <math.h>

#include "rows.h"

#define MOST_JOINTS 128

typedef struct {
    function f;
    batch_runner *run_batch;
    npy_intp most_rows; /* a larger batch is the fallback's to spread over threads */
    npy_intp dimensions, shape[2]; /* of a result */
} Kernel;

/* A callable's `self` is a tuple: the bytes of a Kernel, the fallback that gets each call that is
 * not plainly right (or None), and the array that f.parameters points into. */
#define KERNEL(self) ((const Kernel *)PyBytes_AS_STRING(PyTuple_GET_ITEM(self, 0)))
#define FALLBACK(self) PyTuple_GET_ITEM(self, 1)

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
    return (rows){PyArray_BYTES(array), PyArray_STRIDE(array, 0), PyArray_STRIDE(array, 1)};
}

/* A new array for one state, or for `count` if that is not negative, with y pointing at it. Several
 * results are a tuple of views of one block: freeing several large blocks makes malloc return them
 * to the system, and the next call's page faults would cost more than its arithmetic. */
static PyObject *new_results(const Kernel *kernel, npy_intp count, double **y)
{
    const function *f = &kernel->f;
    npy_intp shape[4], leading = 0;
    if (f->results > 1)
        shape[leading++] = f->results;
    if (count >= 0)
        shape[leading++] = count;
    memcpy(shape + leading, kernel->shape, sizeof kernel->shape);
    PyObject *block = PyArray_SimpleNew(leading + kernel->dimensions, shape, NPY_DOUBLE);
    for (npy_intp k = 0; block && k < f->results; k++)
        y[k] = (double *)(PyArray_BYTES((PyArrayObject *)block) + k * PyArray_STRIDE((PyArrayObject *)block, 0));
    if (!block || f->results == 1)
        return block;
    PyObject *views = PyTuple_New(f->results);
    for (npy_intp k = 0; views && k < f->results; k++)
        if (!(PyTuple_GET_ITEM(views, k) = PySequence_GetItem(block, k)))
            Py_CLEAR(views);
    Py_DECREF(block);
    return views;
}

/* The length of the batch that these arrays of states make, or -1 if they make none. */
static npy_intp read_batch(const function *f, PyObject *const *arguments, rows *states)
{
    PyArrayObject *const *arrays = (PyArrayObject *const *)arguments;
    for (npy_intp k = 0; k < f->arguments; k++) {
        if (!holds_states(arguments[k], 2, f->joints) || PyArray_DIM(arrays[k], 0) != PyArray_DIM(arrays[0], 0))
            return -1;
        states[k] = rows_of(arrays[k]);
    }
    return PyArray_DIM(arrays[0], 0);
}

static int run_batch(const Kernel *kernel, const rows *states, npy_intp count, double **y)
{
    int status;
    Py_BEGIN_ALLOW_THREADS
    status = kernel->run_batch(&kernel->f, states, count, y);
    Py_END_ALLOW_THREADS
    return status;
}

/* An optimiser's batches are short, and Python's checks would cost more than they do. */
static PyObject *call_batch(PyObject *self, PyObject *const *arguments, Py_ssize_t given)
{
    rows states[MOST_ARGUMENTS];
    double *y[MOST_RESULTS];
    const npy_intp count = read_batch(&KERNEL(self)->f, arguments, states);
    if (count >= 0 && count <= KERNEL(self)->most_rows) {
        PyObject *results = new_results(KERNEL(self), count, y);
        if (!results || run_batch(KERNEL(self), states, count, y) > 0)
            return results;
        Py_DECREF(results);
    }
    return PyObject_Vectorcall(FALLBACK(self), arguments, given, NULL);
}

static PyObject *call(PyObject *self, PyObject *const *arguments, Py_ssize_t given)
{
    const function *f = &KERNEL(self)->f;
    const int checks = FALLBACK(self) != Py_None;
    double x[MOST_ARGUMENTS * MOST_JOINTS], scalar, *y[MOST_RESULTS] = {&scalar};
    PyObject *results = NULL;
    if (given != f->arguments)
        return PyErr_Format(PyExc_TypeError, "This takes %zd states, by position.", f->arguments);
    for (npy_intp k = 0; k < f->arguments; k++) {
        if (read_state(arguments[k], f->joints, x + k * f->joints))
            continue;
        if (checks)
            return call_batch(self, arguments, given);
        if (!convert_state(arguments[k], f->joints, x + k * f->joints))
            return NULL;
    }
    if (KERNEL(self)->dimensions && !(results = new_results(KERNEL(self), -1, y)))
        return NULL;
    int finite = !checks || all_finite(x, f->arguments * f->joints);
    f->one(f->parameters, x, y);
    for (npy_intp k = 0; checks && f->inverts && k < f->results; k++)
        finite &= all_finite(y[k], f->result_size);
    if (finite)
        return results ? results : PyFloat_FromDouble(scalar);
    Py_XDECREF(results);
    return PyObject_Vectorcall(FALLBACK(self), arguments, given, NULL);
}

/* fill(*results, *states): fill the results, which must fit, and tell whether all was finite. */
static PyObject *fill(PyObject *self, PyObject *const *arguments, Py_ssize_t Py_UNUSED(given))
{
    const function *f = &KERNEL(self)->f;
    rows states[MOST_ARGUMENTS];
    double *y[MOST_RESULTS];
    for (npy_intp k = 0; k < f->results; k++)
        y[k] = PyArray_DATA((PyArrayObject *)arguments[k]);
    const npy_intp count = read_batch(f, arguments + f->results, states);
    if (count < 0)
        return refuse();
    const int status = run_batch(KERNEL(self), states, count, y);
    return status < 0 ? PyErr_NoMemory() : PyBool_FromLong(status);
}

static PyMethodDef callables[] = {
    {"call", (PyCFunction)(void (*)(void))call, METH_FASTCALL, NULL},
    {"fill", (PyCFunction)(void (*)(void))fill, METH_FASTCALL, NULL},
};

/* bind(kernel, fallback, parameters): `call` and `fill` for them. */
static PyObject *bind_kernel(PyObject *Py_UNUSED(module), PyObject *self)
{
    return Py_BuildValue("NN", PyCFunction_New(callables, self), PyCFunction_New(callables + 1, self));
}

static PyMethodDef methods[] = {{"bind", bind_kernel, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lagrange_kernels", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit_lagrange_kernels(void)
{
    import_array();
    return PyModule_Create(&definition);
}
