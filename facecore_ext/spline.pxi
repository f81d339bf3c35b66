# Quadratic B-splines.

def spline(
    const float[::1] knots not None, const float[:, ::1] controls not None, const float[::1] at not None,
    float[:, ::1] values not None, float[:, ::1] slopes not None,
):
    """Fill in a quadratic B-spline and its derivative at each parameter, clamped to the range of the knots.

    Basis function i rises at `knots[i]` and weighs `controls[i % len(controls)]`, so closed curves wrap.
    """
    cdef Py_ssize_t count = controls.shape[0], width = controls.shape[1], last = knots.shape[0] - 4, i, j, k, high
    cdef float u, before, after, along, left, right
    cdef const float *a
    cdef const float *b
    cdef const float *c
    if last < 2 or count < 1 or width < 1:
        raise ValueError("a quadratic spline needs six knots and a control point")
    if not (values.shape[0] == slopes.shape[0] == at.shape[0] and values.shape[1] == slopes.shape[1] == width):
        raise ValueError("a spline gives one value and one slope for each parameter")
    with nogil:
        while last > 2 and knots[last] == knots[last + 1]:
            last -= 1
        for i in range(at.shape[0]):
            u, k, high = clamp(at[i], knots[2], knots[last + 1]), 2, last
            while k < high:
                j = (k + high + 1) // 2
                k, high = (j, high) if knots[j] <= u else (k, j - 1)
            before, after = 1 / (knots[k + 1] - knots[k - 1]), 1 / (knots[k + 2] - knots[k])
            along = 1 / (knots[k + 1] - knots[k])
            a, b, c = &controls[(k - 2) % count, 0], &controls[(k - 1) % count, 0], &controls[k % count, 0]
            for j in range(width):
                left = a[j] + (u - knots[k - 1]) * before * (b[j] - a[j])
                right = b[j] + (u - knots[k]) * after * (c[j] - b[j])
                values[i, j] = left + (u - knots[k]) * along * (right - left)
                slopes[i, j] = 2 * along * (right - left)
