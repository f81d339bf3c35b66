# One shape followed from frame to frame with learned keyframes, on a pyramid of two levels.

cdef inline void dilate(const float *grid, alone out) noexcept nogil:
    """The largest value in each cell's 3 x 3 neighbourhood."""
    cdef float across[GRID]
    cdef int i
    across[0], across[GRID - 1] = grid[0], grid[GRID - 1]
    for i in range(1, GRID - 1):
        across[i] = max(grid[i - 1], grid[i], grid[i + 1])
    copy(out, across, GRID)
    for i in range(CELLS, GRID - CELLS):
        out[i] = max(across[i - CELLS], across[i], across[i + CELLS])


ctypedef fused coordinate:
    float
    double


cdef class Pursuit:
    """The state of one followed shape. One thread uses it at a time.

    `placer` (2, V) holds complex weights that give the turn and the shift of the shape's own frame, over which
    the confidence's grid lies with cells `cell` wide. `alertness` (V,) weighs each vertex's surprise in `alarm`.
    Callers give points for the first vertices only: vertex v moves with vertex `sources[v]`.

    After `fit`: `covers` and `hiddenness` (V,) are the cover given to `hide`, and the chance of being hidden
    that follows from it and the pooled residual.

    The cover's odds are multiplied by `odds` and by the surprise over `calm`, up to `most_odds`. The fit also shuns
    the cells next to a cover, by the share `margin`. A block is learned if it is clear by the share `least_clear`.
    """

    cdef Arena arena
    cdef Shape shape
    cdef readonly Keyframes coarse, fine
    cdef readonly object points, covers, hiddenness
    cdef readonly float alarm  # the mean surprise of the four most surprised vertices that are not covered
    cdef readonly float vacated  # how many covered vertices have come to match the model since `hide`
    cdef readonly float support  # the share of the known pixels that the model explains
    cdef readonly float relit  # the largest relative change in a block's contrast since it was learned
    cdef readonly float deformed  # how far the shape has deformed since `correct` (RMS, in its units)
    cdef readonly float most_hidden, most_covered  # over the vertices that are watched
    cdef public float odds, calm, most_odds, margin, least_clear
    cdef public int coarse_iterations, fine_iterations
    cdef Scene scenes[2]
    cdef object image
    cdef float[:, ::1] half
    cdef double complex cell, corner
    cdef float cell_side
    cdef int given
    cdef int *sources
    cdef bint halved
    cdef bint awaiting  # `hide` was called since the last `fit`
    cdef float *now
    cdef float *prior
    cdef float *placer
    cdef float *alertness
    cdef float *readings  # (4, V): surprise, cover, hiddenness, and the surprise just after `hide`
    cdef float *cover
    cdef float *chance
    cdef float *parameters  # at the last `correct`

    def __cinit__(self, Keyframes coarse not None, Keyframes fine not None, placer, alertness, sources, float cell):
        cdef Shape shape = fine.mesh.shape
        cdef Arena arena = Arena()
        cdef int count = shape.vertices
        if coarse.mesh.shape is not shape or count < 4:
            raise ValueError("both levels must fit the same shape, of four points or more")
        self.arena, self.shape, self.coarse, self.fine, self.cell_side = arena, shape, coarse, fine, cell
        self.placer = arena.keep(checked(placer, np.complex64, (2, count), "the placer"))
        self.alertness = arena.keep(checked(alertness, np.float32, (count,), "the alertness"))
        sources = checked(sources, np.int32, (count,), "the sources")
        if not 0 <= sources.min() <= sources.max() < count:
            raise ValueError("a source is not a vertex")
        self.sources, self.given = <int *>arena.keep(sources), sources.max() + 1
        self.now, self.prior, self.readings = arena.floats(2 * count), arena.floats(2 * count), arena.floats(4 * count)
        self.cover, self.chance, self.parameters = arena.floats(GRID), arena.floats(GRID), arena.floats(shape.row)
        self.points = view_of(arena, self.now, count, 2)
        self.covers, self.hiddenness = view_of(arena, self.readings + count, 2, count)
        self.half = np.empty((2, 2), np.float32)

    cdef (double complex, double complex) _place(self, const float *points) noexcept nogil:
        cdef float complex *weights = <float complex *>self.placer
        cdef float complex *z = <float complex *>points
        cdef double complex turn = 0, shift = 0
        cdef int i
        for i in range(self.shape.vertices):
            turn += weights[i] * (z[i] - z[0])
            shift += weights[self.shape.vertices + i] * (z[i] - z[0])
        return turn, shift + z[0]

    def place(self):
        """The turn and the shift of the present points."""
        return self._place(self.now)

    cdef int _shift(self, float *out, const coordinate[:, ::1] points, const float *gains) except -1:
        """`out` = the vertices, each moved as its source would move by its share of the way to `points`."""
        cdef float moves[4096]
        cdef int i, k, count = self.shape.vertices
        if points is None or points.shape[0] != self.given or points.shape[1] != 2:
            raise ValueError(f"the points must have the shape ({self.given}, 2)")
        for i in range(2 * count):
            k = self.sources[i // 2]
            moves[i] = self.now[i] + (gains[k] if gains else 1) * (points[k, i % 2] - self.now[2 * k + i % 2])
        copy(out, moves, 2 * count)
        return 0

    def expect(self, const float[:, ::1] points):
        """Have the next fit start from `points`, and hold it to them. Gives their turn and shift."""
        self._shift(self.prior, points, NULL)
        return self._place(self.prior)

    def restart(self, const float[:, ::1] points):
        """Put all the vertices at `points`."""
        copy(self.now, self.shape.coordinates(points), 2 * self.shape.vertices)
        self.shape.constrain(self.now, self.parameters)
        copy(self.prior, self.now, 2 * self.shape.vertices)
        self.coarse.settle()
        self.fine.settle()

    def show(self, float[:, ::1] image, double complex origin, float step, size):
        """Take the picture that `fit` and `learn` work on, as in `Solver.fit`. Only `fit` may change it."""
        cdef Picture picture = picture_of(image)
        if min(picture.height, picture.width) < 4:
            raise ValueError("a picture to fit is at least 4 pixels a side")
        self.image = None  # until both levels are whole
        if self.half.shape[0] != picture.height // 2 or self.half.shape[1] != picture.width // 2:
            self.half = np.empty((picture.height // 2, picture.width // 2), np.float32)
        self.scenes[0].picture, self.scenes[1].picture = picture_of(self.half), picture
        self.scenes[0].x, self.scenes[0].y = origin.real + step / 2, origin.imag + step / 2
        self.scenes[0].step = 2 * step
        self.scenes[1].x, self.scenes[1].y, self.scenes[1].step = origin.real, origin.imag, step
        self.scenes[0].width, self.scenes[0].height = self.scenes[1].width, self.scenes[1].height = size
        self.image, self.halved = image, False

    cdef int _halve(self) except -1 nogil:
        if not (self.halved or shrink(self.scenes[1].picture, &self.half[0, 0])):
            with gil:
                raise MemoryError
        self.halved = True
        return 0

    def lay(self, double complex turn, double complex shift):
        """Lay the grid over this place."""
        self.cell = turn * self.cell_side
        self.corner = shift - self.cell * (CELLS - 1) * (0.5 + 0.5j)
        self.scenes[0].to_cell = self.scenes[1].to_cell = _grid(self.cell, self.corner)

    def hide(self, const unsigned char[:, ::1] cover):
        """Take a grid of how surely each cell is covered, in 0..255. It stays with the shape until the next one."""
        cdef float *covered = self.fine.solver.confidence.covered
        cdef int i
        if cover is None or cover.shape[0] != CELLS or cover.shape[1] != CELLS:
            raise ValueError(f"a cover is {CELLS} cells a side")
        for i in range(GRID):
            self.cover[i] = (&cover[0, 0])[i] / <float>255
        dilate(self.cover, covered)
        for i in range(GRID):
            covered[i] = min(self.cover[i] + self.margin * covered[i], <float>1)
        copy(self.coarse.solver.confidence.covered, covered, GRID)
        self._read_cover()
        self.awaiting = True

    cdef void _read_cover(self) noexcept nogil:
        cdef float *covers = self.readings + self.shape.vertices
        cdef int i
        self._read(self.cover, covers)
        self.most_covered = 0
        for i in range(self.shape.vertices):
            self.most_covered = max(self.most_covered, covers[i] if self.alertness[i] > 0 else 0)

    cdef void _read(self, const float *grid, float *out) noexcept nogil:
        """A grid's value under each vertex."""
        cdef Affine to_cell = self.scenes[1].to_cell
        cdef float xs[2048]
        cdef float ys[2048]
        cdef int i
        for i in range(self.shape.vertices):
            xs[i] = to_cell.xx * self.now[2 * i] + to_cell.xy * self.now[2 * i + 1] + to_cell.x
            ys[i] = to_cell.yx * self.now[2 * i] + to_cell.yy * self.now[2 * i + 1] + to_cell.y
        interpolate(Picture(grid, CELLS, CELLS), xs, ys, self.shape.vertices, out)

    cdef void _assess(self) noexcept nogil:
        cdef const float *surprise = self.fine.solver.confidence.pooled
        cdef const float *counts = self.fine.solver.confidence.counts
        cdef const float *cover = self.cover
        cdef int i, k, count = self.shape.vertices
        cdef float worst[4]
        cdef float value, odds
        cdef alone chance = self.chance
        for i in range(GRID):
            value = self.odds * clamp(surprise[i] / self.calm, 0.3, self.most_odds)
            value += (1 - value) * 64 / (64 + counts[i] * counts[i])  # with no known pixel near, the cover stands
            odds = value * (cover[i] + <float>0.001)
            chance[i] = odds / (odds + <float>1.001 - cover[i])
        self._read(surprise, self.readings)
        self._read_cover()
        self._read(chance, self.readings + 2 * count)
        if self.awaiting:
            copy(self.readings + 3 * count, self.readings, count)
        clear(worst, 4)
        self.vacated = self.most_hidden = 0
        for i in range(count):
            value = self.readings[i] * self.alertness[i]
            if self.readings[3 * count + i] > self.calm:  # what surprised the last look is no news
                value *= self.calm / self.readings[3 * count + i]
            value *= 1 - self.readings[count + i]
            for k in range(4):
                worst[k], value = max(worst[k], value), min(worst[k], value)
            if self.readings[i] < <float>0.4 * self.readings[3 * count + i]:
                self.vacated += self.readings[count + i] * self.alertness[i]
            if self.alertness[i] > 0:
                self.most_hidden = max(self.most_hidden, self.readings[2 * count + i])
        self.alarm = (worst[0] + worst[1] + worst[2] + worst[3]) / 4

    cdef void _appraise(self) noexcept nogil:
        cdef int block, k, first, count, row = self.fine.mesh.row, m = self.fine.texture.row
        cdef float gain, explained, known = 1
        self.support = self.relit = self.deformed = 0
        for block in range(self.fine.mesh.blocks):
            first, gain = self.fine.mesh.first(block), 0
            count = self.fine.mesh.first(block + 1) - first
            for k in range(LIGHTS, self.fine.texture.count):
                gain += self.fine.texture.values[block * m + k]
            explained = dot(self.fine.solver.pixels + 3 * row + first, self.fine.seen + first, count)
            known += dot(self.fine.seen + first, self.fine.seen + first, count)
            self.support += explained if 0.4 < gain < 2.5 else 0
            if explained > 0.5 * count:
                self.relit = max(self.relit, fabsf(gain - 1))
        self.support /= known
        for k in range(4, self.shape.count):
            gain = self.fine.solver.values[k] - self.parameters[k]
            self.deformed += gain * gain
        self.deformed = sqrtf(self.deformed / self.shape.vertices)

    def fit(self, float strength, const unsigned char[:, :, :] frame=None, luma=None):
        """Fit both levels, from the points of `expect` and held to them by the solvers' priors. Says why they stopped.

        Given a `frame`, the picture is first sampled from it as by `image.sample`, so that a whole frame's work
        lets go of the GIL only once.
        """
        cdef Stop stop
        cdef Source source
        cdef Scene *scene = &self.scenes[1]
        cdef bint sampled = frame is not None
        if self.image is None:
            raise ValueError("no picture has been shown")
        if sampled:
            source, self.halved = source_of(frame, luma, scene.step, self.image), False
        with nogil:
            if sampled and not resample(
                source, scene.x, scene.y, scene.step, <float *>scene.picture.pixels, scene.picture.height,
                scene.picture.width,
            ):
                with gil:
                    raise MemoryError
            self._halve()
            copy(self.now, self.prior, 2 * self.shape.vertices)
            stop = self.coarse.solver.run(
                &self.scenes[0], self.now, self.prior, strength, 0, self.coarse_iterations, 0, True
            )
            if stop <= ITERATIONS:
                stop = self.fine.solver.run(
                    &self.scenes[1], self.now, self.prior, strength, 0, self.fine_iterations, 0, True
                )
            self._assess()
            self._appraise()
            if stop > ITERATIONS:
                copy(self.now, self.prior, 2 * self.shape.vertices)
                self.coarse.settle()
                self.fine.settle()
                self.support = 0
        self.awaiting = False
        return <int>stop

    def correct(self, const double[:, ::1] points, const float[::1] gains):
        """Move each point by its share `gains` of the way to `points`."""
        if gains is None or gains.shape[0] != self.given:
            raise ValueError(f"there must be {self.given} gains")
        self._shift(self.now, points, &gains[0])
        self.shape.constrain(self.now, self.parameters)
        self._assess()
        self.awaiting, self.deformed = False, 0

    def learn(self, bint fitted):
        """Store the present view where it is clear. If it was `fitted`, learn from the fit's residuals too."""
        cdef float doubt[GRID]
        cdef float barred[GRID]
        cdef int i
        if self.image is None:
            raise ValueError("no picture has been shown")
        with nogil:
            self._halve()
            for i in range(GRID):
                doubt[i] = 3 * max(self.cover[i], self.chance[i] if fitted else 0)
            dilate(doubt, barred)
            if fitted:
                self.coarse.note_residuals(barred)
                self.fine.note_residuals(barred)
            self.coarse.learn(&self.scenes[0], self.now, barred, self.least_clear)
            self.fine.learn(&self.scenes[1], self.now, barred, self.least_clear)
            for i in range(self.shape.vertices):
                if self.readings[2 * self.shape.vertices + i] < 0.1 or not fitted:
                    self.readings[3 * self.shape.vertices + i] = 0

    def cover_map(self):
        """A new uint8 grid of the chance that each cell is hidden, and the turn and shift that place it."""
        grid = np.empty((CELLS, CELLS), np.uint8)
        cdef unsigned char[:, ::1] view = grid
        cdef unsigned char *cells = &view[0, 0]
        cdef int i
        for i in range(GRID):
            cells[i] = <unsigned char>clamp(255 * self.chance[i] + <float>0.5, 0, 255)
        return grid, self.cell, self.corner

    def thumbnail(self, double complex pixel, double complex corner, int side):
        """The picture at `corner + pixel * (x + iy)` in the shape's own frame, as `side` rows of `side` bytes."""
        cdef float values[64 * 64]
        cdef unsigned char grey[64 * 64]
        cdef Scene *scene = &self.scenes[1]
        cdef double complex turn, shift
        cdef int i
        if self.image is None or not 0 < side <= 64:
            raise ValueError("a thumbnail is 1 to 64 pixels a side, of a picture that has been shown")
        turn, shift = self._place(self.now)
        pixel, corner = turn * pixel / scene.step, (shift + turn * corner - scene.x - 1j * scene.y) / scene.step
        cut(scene.picture, corner, pixel, 1j * pixel, values, side, side, side, -1)
        for i in range(side * side):
            grey[i] = <unsigned char>clamp(values[i] + <float>0.5, 0, 255)
        return grey[: side * side]
