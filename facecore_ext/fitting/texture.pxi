# A linear texture model, with its present coefficients in each block of a mesh.

cdef class Texture:
    """An (N,) `mean` and (m, N) `modes`, under a Gaussian prior of (m, m) `precision` around `centres`.

    `coefficients` and `centres` are (blocks, m) arrays that the caller may write to.
    """

    cdef Arena arena
    cdef readonly Mesh mesh
    cdef readonly int count
    cdef readonly object coefficients, centres, modes
    cdef int row  # the padded length of a list of coefficients
    cdef int filled  # `count`, padded to 4
    cdef float *mean
    cdef float *by_mode  # (filled, mesh.row)
    cdef float *by_pixel  # (mesh.row, row)
    cdef float *precision  # (row, row)
    cdef float *values  # (blocks, row)
    cdef float *expected

    def __cinit__(self, Mesh mesh not None, mean, modes, precision):
        mean = checked(mean, np.float32, (mesh.pixels,), "the mean texture")
        modes = checked(modes, np.float32, (None, mesh.pixels), "the texture modes")
        precision = checked(precision, np.float32, (len(modes), len(modes)), "the texture prior")
        if len(modes) > 512:
            raise ValueError("a texture has at most 512 modes")
        self.arena, self.mesh, self.count, self.row = Arena(), mesh, len(modes), padded(max(len(modes), 1))
        self.mean = self.arena.keep(widened(mean[None], mesh.row))
        self.filled = (self.count + 3) // 4 * 4
        self.by_mode = self.arena.keep(widened(widened(modes.T, self.filled).T, mesh.row))
        self.by_pixel = self.arena.keep(widened(widened(modes, mesh.row).T, self.row))
        prior = np.eye(self.row, dtype=np.float32)
        prior[: self.count, : self.count] = precision
        self.precision = self.arena.keep(prior)
        self.values = self.arena.floats(mesh.blocks * self.row)
        self.expected = self.arena.floats(mesh.blocks * self.row)
        self.coefficients = view_of(self.arena, self.values, mesh.blocks, self.row)[:, : self.count]
        self.centres = view_of(self.arena, self.expected, mesh.blocks, self.row)[:, : self.count]
        self.modes = view_of(self.arena, self.by_mode, self.count, mesh.row)[:, : mesh.pixels]
        self.modes.flags.writeable = False

    cdef void render(self, float *out) noexcept nogil:
        cdef int block, first
        copy(out, self.mean, self.mesh.row)
        for block in range(self.mesh.blocks):
            first = self.mesh.first(block)
            add_product(
                1, self.mesh.first(block + 1) - first, rows_of(self.values + block * self.row, 0, self.count),
                self.by_mode + first, self.mesh.row, out + first, 0,
            )

    cdef void replace(self, int block, int mode, const float *pixels, float offset, const float *kept) noexcept nogil:
        """One block of a mode becomes `pixels` less `offset`, but for the pixels where `kept`, if given, is not 0."""
        cdef Py_ssize_t i
        for i in range(self.mesh.first(block), min(self.mesh.first(block + 1), self.mesh.pixels)):
            if not kept or kept[i] == 0:
                self.by_mode[mode * self.mesh.row + i] = self.by_pixel[i * self.row + mode] = pixels[i] - offset
