"""Small convolutional networks on images of a few channels."""

include "dense.pxi"
include "sampling.pxi"

from libc.math cimport expf

cdef struct Layer:
    int source, skip, kernel, stride, pad, relu
    int height, width, channels, stored, rim  # `stored` channels and a rim of zeros are kept for each pixel
    Py_ssize_t row
    float *weights
    float *pixels  # the first pixel inside the rim


cdef void _convolve(const Layer *layer, const Layer *source, const Layer *skip) noexcept nogil:
    cdef Py_ssize_t x, y, j, count = layer.stored, depth = layer.kernel * source.stored
    cdef const float *bias = layer.weights + layer.kernel * depth * count
    cdef const float *extra
    cdef float *out
    cdef Left windows = Left(NULL, layer.stride * source.stored, 1, depth, layer.kernel, source.row)
    for y in range(layer.height):
        out = layer.pixels + y * layer.row
        for x in range(layer.width):
            for j in range(count):
                out[x * count + j] = bias[j]
            if skip:
                extra = skip.pixels + y * skip.height // layer.height * skip.row + x * skip.width // layer.width * count
                add_scaled(out + x * count, 1, extra, count)
        windows.at = source.pixels + (y * layer.stride - layer.pad) * source.row - layer.pad * source.stored
        add_product(layer.width, count, windows, layer.weights, count, out, count)
        if layer.relu:
            for j in range(layer.width * count):
                out[j] = out[j] if out[j] > 0 else 0


cdef class Weights:
    """A network's layers and weights, which any number of `Runner`s share.

    A row of `table` is (source, channels, kernel, stride, pad, skip, relu); source 0 is the image and skip -1
    is none. `values` holds each layer's (kernel * kernel * source channels + 1, channels) matrix, bias last.
    The image has `planes` channels.
    """

    cdef Arena arena
    cdef Layer layers[64]
    cdef int count

    def __cinit__(self, table, values, int planes=1):
        cdef Layer *layer
        cdef int i
        if not 0 < len(table) < 64:
            raise ValueError("a network has 1 to 63 layers")
        if not 0 < planes < LANES:
            raise ValueError(f"an image has 1 to {LANES - 1} planes")
        self.arena = Arena()
        self.layers[0].channels = self.layers[0].stored = planes
        start = 0
        for i, (source, channels, kernel, stride, pad, skip, relu) in enumerate(table.tolist(), 1):
            if not (0 <= source < i and -1 <= skip < i and 0 < channels <= 4096 and 0 <= pad < kernel <= 16
                    and 0 < stride <= 16 and (skip < 0 or self.layers[skip].stored == padded(channels))):
                raise ValueError(f"layer {i} of the network is malformed")
            layer = &self.layers[i]
            layer.source, layer.skip, layer.kernel, layer.stride, layer.pad = source, skip, kernel, stride, pad
            layer.relu, layer.channels, layer.stored = relu, channels, padded(channels)
            self.layers[source].rim = max(self.layers[source].rim, pad)
            inputs, kept = self.layers[source].channels, self.layers[source].stored
            block = values[start : start + (kernel * kernel * inputs + 1) * channels]
            block = block.reshape(kernel * kernel * inputs + 1, channels)
            layer.weights = self.arena.floats((kernel * kernel * kept + 1) * layer.stored)
            matrix = np.asarray(<float[: kernel * kernel * kept + 1, : layer.stored]>layer.weights)
            matrix[: len(matrix) - 1].reshape(-1, kept, layer.stored)[:, :inputs, :channels] = (
                block[: len(block) - 1].reshape(-1, inputs, channels)
            )
            matrix[len(matrix) - 1, :channels] = block[len(block) - 1]
            start += block.size
        self.count = len(table) + 1


cdef class Runner:
    """Scratch memory for running a network on images of one size.

    `outputs[0]` is the (height, width, planes) image, to be filled before `run`; `outputs[i]` is layer i's result.
    """

    cdef Weights weights
    cdef Layer layers[64]
    cdef readonly tuple outputs  # they own the layers' memory

    def __cinit__(self, Weights weights not None, int height, int width):
        cdef Layer *layer
        cdef float[:, :, ::1] view
        cdef int i
        outputs = []
        for i in range(weights.count):
            self.layers[i] = weights.layers[i]
            layer = &self.layers[i]
            if i:
                height = self.layers[layer.source].height + 2 * layer.pad - layer.kernel
                width = self.layers[layer.source].width + 2 * layer.pad - layer.kernel
                height = height // layer.stride + 1 if height >= 0 else 0
                width = width // layer.stride + 1 if width >= 0 else 0
            if min(height, width) < 1:
                raise ValueError("the image is too small for this network")
            layer.height, layer.width, layer.row = height, width, (width + 2 * layer.rim) * layer.stored
            block = np.zeros((height + 2 * layer.rim) * layer.row + LANES, np.float32)
            block = block[-block.ctypes.data % 64 // 4 :][: len(block) - LANES]
            block = block.reshape(height + 2 * layer.rim, -1, layer.stored)
            view = block
            layer.pixels = &view[layer.rim, layer.rim, 0]
            outputs.append(block[layer.rim : layer.rim + height, layer.rim : layer.rim + width, : layer.channels])
        self.weights, self.outputs = weights, tuple(outputs)

    cdef void forward(self) noexcept nogil:
        cdef int i
        cdef Layer *layer
        for i in range(1, self.weights.count):
            layer = &self.layers[i]
            _convolve(layer, &self.layers[layer.source], &self.layers[layer.skip] if layer.skip >= 0 else NULL)

    def run(self):
        with nogil:
            self.forward()

    def run_on(self, bytes grey not None, float contrast_floor):
        """Run on an image of one plane, given as a byte for each pixel and standardised as by `image.crop`."""
        cdef Layer *image = &self.layers[0]
        cdef const unsigned char *pixels = grey
        cdef int x, y
        if image.stored != 1 or image.width > 256 or len(grey) != image.height * image.width:
            raise ValueError(f"{len(grey)} bytes are not an image for this network")
        with nogil:
            for y in range(image.height):
                for x in range(image.width):
                    image.pixels[y * image.row + x] = pixels[y * image.width + x]
            standardise(image.pixels, image.height, image.width, image.row, contrast_floor)
            self.forward()

    def chances(self, int layer):
        """A four-channel layer's logits, each pixel's spread over 2 x 2, as a new uint8 map of chances in 0..255."""
        if not 0 < layer < self.weights.count or self.layers[layer].channels != 4:
            raise ValueError(f"layer {layer} does not have four channels")
        cdef Layer *source = &self.layers[layer]
        cdef int x, y, i
        cdef float logits[64]
        cdef float odds
        cdef unsigned char *row
        grid = np.empty((2 * source.height, 2 * min(source.width, 32)), np.uint8)
        cdef unsigned char[:, ::1] view = grid
        for y in range(view.shape[0]):
            row = &view[y, 0]
            for x in range(view.shape[1] // 2):
                copy(logits + 2 * x, source.pixels + y // 2 * source.row + x * source.stored + y % 2 * 2, 2)
            for x in range(view.shape[1]):
                odds = 1 + clamp(logits[x], -8, 8) / 1024  # (1 + x / n) ** n vectorises, and exp does not
                for i in range(10):
                    odds *= odds
                row[x] = <unsigned char>(255 * odds / (1 + odds) + <float>0.5)
        return grid


cdef class Locator:
    """Runs a network that gives the offsets of N points from `rest` (N, 2), then the logarithms of their spreads.

    Its crop is `side` wide in the units of `rest`, and standardised as by `image.crop`.
    """

    cdef readonly Runner runner
    cdef float[:, ::1] rest
    cdef float side, offset_unit, spread_unit, contrast_floor

    def __cinit__(
        self, Runner runner not None, rest, float side, float offset_unit, float spread_unit, float contrast_floor
    ):
        self.runner, self.rest, self.side = runner, np.array(rest, np.float32, order="C"), side
        self.offset_unit, self.spread_unit, self.contrast_floor = offset_unit, spread_unit, contrast_floor
        if (self.rest.shape[1] != 2 or runner.layers[runner.weights.count - 1].channels < 3 * self.rest.shape[0]
                or not runner.layers[0].width == runner.layers[0].height <= 256):
            raise ValueError("the network does not take a square crop, or gives too few numbers for these points")

    def locate(
        self, const float[:, ::1] image, double complex origin, double step, double complex turn, const int[::1] chosen,
        bint mirrored, float doubt, double[:, ::1] points not None, float[::1] spreads not None,
    ):
        """Look at the crop centred on the `chosen` ones of `points`, and move them to where the network puts them.

        The image's pixel z lies at `origin + step * z`. With a `doubt` over 0, the old points keep a say, with
        their variance multiplied by it. `spreads` is updated too.
        """
        cdef Picture picture = picture_of(image)
        cdef Layer *crop = &self.runner.layers[0]
        cdef const float *head = self.runner.layers[self.runner.weights.count - 1].pixels
        cdef int i, k, count = self.rest.shape[0]
        cdef double complex centre = 0, seen, pixel = turn * self.side / (crop.width * step)
        cdef double complex across = -pixel if mirrored else pixel
        cdef double x, y, spread, gain
        if chosen is None or chosen.shape[0] != count or points.shape[1] != 2 or spreads.shape[0] != points.shape[0]:
            raise ValueError("the points, their spreads and the choice among them do not fit the network")
        for i in range(count):
            if not 0 <= chosen[i] < points.shape[0]:
                raise ValueError(f"there is no point {chosen[i]}")
            centre += (points[chosen[i], 0] + 1j * points[chosen[i], 1]) / count
        with nogil:
            cut(
                picture, (centre - origin) / step - (across + 1j * pixel) * (0.5 * crop.width - 0.5),
                across, 1j * pixel, crop.pixels, crop.height, crop.width, crop.row, self.contrast_floor,
            )
            self.runner.forward()
            for i in range(count):
                k = chosen[i]
                x = self.rest[i, 0] + self.offset_unit * clamp(head[2 * i], -100, 100)
                y = self.rest[i, 1] + self.offset_unit * clamp(head[2 * i + 1], -100, 100)
                seen = centre + turn * ((-x if mirrored else x) + 1j * y)
                spread = (
                    expf(clamp(head[2 * count + i], -5, 5)) * self.spread_unit
                    * sqrtf(turn.real * turn.real + turn.imag * turn.imag)
                )
                gain = 1 / (1 + spread * spread / (doubt * spreads[k] * spreads[k])) if doubt > 0 else 1
                points[k, 0] += gain * (seen.real - points[k, 0])
                points[k, 1] += gain * (seen.imag - points[k, 1])
                spreads[k] = min(spread, spreads[k]) if doubt > 0 else spread
