#include "array.h"

#include "protocols.h"

static PyObject *numpy_array_type, *struct_name, *exchange_name;

bool array_start(void)
{
    PyObject *numpy = PyImport_ImportModule("numpy");
    numpy_array_type = numpy ? PyObject_GetAttrString(numpy, "ndarray") : NULL;
    Py_XDECREF(numpy);
    struct_name = numpy_array_type ? PyUnicode_InternFromString("__array_struct__") : NULL;
    exchange_name = struct_name ? PyUnicode_InternFromString("__dlpack_c_exchange_api__") : NULL;
    return exchange_name;
}

static bool refuse(PyObject *kind, const char *message)
{
    PyErr_SetString(kind, message);
    return false;
}

/* `kind` is NumPy's letter. */
static bool set_type(struct array *array, int kind, int bytes, int ndim)
{
    array->element_bytes = bytes;
    array->ndim = ndim;
    array->type = kind == 'f' && bytes == 4    ? GPUSOLVE_F32
                  : kind == 'f' && bytes == 8  ? GPUSOLVE_F64
                  : kind == 'c' && bytes == 8  ? GPUSOLVE_C64
                  : kind == 'c' && bytes == 16 ? GPUSOLVE_C128
                                               : 0;
    if (!array->type && !(kind == 'i' && bytes == 4))
        return refuse(PyExc_TypeError, "an array has a type that the solver does not take");
    return ndim <= ARRAY_MOST_AXES || refuse(PyExc_ValueError, "an array has more than 64 axes");
}

static int64_t packed_stride(const struct array *array, int axis)
{
    return axis == array->ndim - 1 ? array->element_bytes
                                   : array->strides[axis + 1] * array->shape[axis + 1];
}

static bool read_tensor(struct array *array, const struct dlpack_tensor *tensor)
{
    int place = tensor->device_type;
    bool is_on_gpu = place == DLPACK_CUDA || place == DLPACK_MANAGED;
    if (!is_on_gpu && place != DLPACK_CPU && place != DLPACK_PINNED)
        return refuse(PyExc_ValueError, "an array is neither on the host nor on a CUDA device");
    int kind = tensor->code == DLPACK_FLOAT     ? 'f'
               : tensor->code == DLPACK_COMPLEX ? 'c'
               : tensor->code == DLPACK_INT     ? 'i'
                                                : 0;
    if (!set_type(array, tensor->lanes == 1 ? kind : 0, tensor->bits / 8, tensor->ndim))
        return false;
    array->data = tensor->data ? tensor->data + tensor->byte_offset : NULL;
    array->device = is_on_gpu ? tensor->device : ARRAY_ON_HOST;
    for (int axis = array->ndim - 1; axis >= 0; axis--) {
        array->shape[axis] = tensor->shape[axis];
        array->strides[axis] = tensor->strides ? tensor->strides[axis] * array->element_bytes
                                               : packed_stride(array, axis);
    }
    return true;
}

static bool read_numpy(struct array *array, PyObject *object)
{
    PyObject *capsule = PyObject_GetAttr(object, struct_name);
    const struct numpy_interface *given = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    bool is_read = given && set_type(array, given->flags & NUMPY_NATIVE_ORDER ? given->kind : 0,
                                     given->element_bytes, given->ndim);
    if (is_read) {
        array->data = given->data;
        array->device = ARRAY_ON_HOST;
        for (int axis = array->ndim - 1; axis >= 0; axis--) {
            array->shape[axis] = given->shape[axis];
            array->strides[axis] =
                given->strides ? given->strides[axis] : packed_stride(array, axis);
        }
    }
    Py_XDECREF(capsule);
    return is_read;
}

static bool read_by_exchange(struct array *array, PyObject *object)
{
    PyObject *capsule = PyObject_GetAttr((PyObject *)Py_TYPE(object), exchange_name);
    const struct dlpack_exchange *exchange =
        capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    if (!exchange)
        return false;
    if (exchange->major != 1 || !exchange->describe)
        return refuse(PyExc_TypeError, "an array's library has an unknown version of DLPack");
    struct dlpack_tensor tensor;
    return exchange->describe(object, &tensor) == 0 && read_tensor(array, &tensor);
}

bool array_read(struct array *array, PyObject *object)
{
    array->is_given = object != Py_None;
    if (!array->is_given) {
        array->data = NULL;
        array->ndim = 0;
        return true;
    }
    if ((PyObject *)Py_TYPE(object) == numpy_array_type)
        return read_numpy(array, object);
    if (!PyCapsule_CheckExact(object))
        return read_by_exchange(array, object);
    /* The capsule is only borrowed, so its own destructor releases the array. */
    const struct dlpack_tensor *tensor = PyCapsule_GetPointer(object, "dltensor");
    return tensor && read_tensor(array, tensor);
}

bool array_is_beside(const struct array *array, const struct array *other)
{
    return !array->is_given || array->device == other->device ||
           refuse(PyExc_ValueError, "the arrays of one call must all be on the same device");
}

int64_t array_count_rows(const struct array *array)
{
    int64_t count = 1;
    for (int axis = 0; axis < array->ndim - 1; axis++)
        count *= array->shape[axis];
    return count;
}
