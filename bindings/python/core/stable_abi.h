/* Python's stable ABI, so that one build serves every release from 3.10. */
#ifndef GPUSOLVE_PYTHON_STABLE_ABI_H
#define GPUSOLVE_PYTHON_STABLE_ABI_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#endif
