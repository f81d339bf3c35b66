"""Small convolutional networks on one-channel images."""

include "dense.pxi"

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
    """

    cdef Arena arena
    cdef Layer layers[64]
    cdef int count

    def __init__(self, table, values):
        cdef Layer *layer
        cdef int i
        if not 0 < len(table) < 64:
            raise ValueError("a network has 1 to 63 layers")
        self.arena = Arena()
        self.layers[0].channels = self.layers[0].stored = 1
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

    `outputs[0]` is the (height, width, 1) image, to be filled before `run`; `outputs[i]` is layer i's result.
    """

    cdef Weights weights
    cdef Layer layers[64]
    cdef readonly list outputs

    def __init__(self, Weights weights not None, int height, int width):
        cdef Layer *layer
        cdef float[:, :, ::1] view
        cdef int i
        self.outputs = []
        for i in range(weights.count):
            self.layers[i] = weights.layers[i]
            layer = &self.layers[i]
            if i:
                height = self.layers[layer.source].height + 2 * layer.pad - layer.kernel
                width = self.layers[layer.source].width + 2 * layer.pad - layer.kernel
                height, width = (height // layer.stride + 1, width // layer.stride + 1) if min(height, width) >= 0 else (0, 0)
            if min(height, width) < 1:
                raise ValueError("the image is too small for this network")
            layer.height, layer.width, layer.row = height, width, (width + 2 * layer.rim) * layer.stored
            block = np.zeros((height + 2 * layer.rim) * layer.row + LANES, np.float32)
            block = block[-block.ctypes.data % 64 // 4 :][: len(block) - LANES]
            block = block.reshape(height + 2 * layer.rim, -1, layer.stored)
            view = block
            layer.pixels = &view[layer.rim, layer.rim, 0]
            self.outputs.append(block[layer.rim : layer.rim + height, layer.rim : layer.rim + width, : layer.channels])
        self.weights = weights

    def run(self):
        cdef int i, count = self.weights.count if self.weights is not None else 0
        cdef Layer *layer
        with nogil:
            for i in range(1, count):
                layer = &self.layers[i]
                _convolve(layer, &self.layers[layer.source], &self.layers[layer.skip] if layer.skip >= 0 else NULL)
