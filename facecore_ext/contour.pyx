"""Tracking curves: splines, the search along normals, mixtures, mean shift, and the filters that join them."""

cimport cython
from libc.math cimport fabsf, hypot, log, sqrt

include "dense.pxi"
include "sampling.pxi"

cdef enum:
    MOST_PROBES = 512


cdef inline double complex complex_of(double real, double imaginary) noexcept nogil:
    cdef double complex z = 0
    z.real, z.imag = real, imaginary
    return z


cdef inline float short_dot(const float *x, const float *y, int count) noexcept nogil:
    cdef float total = 0
    cdef int i
    for i in range(count):
        total += x[i] * y[i]
    return total


cdef float *kept(Arena arena, values, tuple shape, bint pad=False) except NULL:
    """A float32 copy of an array that must have this shape. With `pad`, its rows are padded to LANES."""
    values = np.asarray(values, np.float32)
    if values.shape != shape:
        raise ValueError(f"an array has the shape {values.shape}, not {shape}")
    if pad:
        values = np.hstack([values, np.zeros((shape[0], -shape[1] % LANES), np.float32)])
    return arena.keep(values)


cdef floats_at(const float *values, Py_ssize_t count):
    array = np.empty(count, np.float32)
    cdef float[::1] view = array
    copy(&view[0], values, count)
    return array


include "spline.pxi"
include "kalman.pxi"
include "mixture.pxi"
include "meanshift.pxi"
include "search.pxi"
include "prediction.pxi"
include "observation.pxi"
