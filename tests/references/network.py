import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def run(table, values, image):
    """Every layer's (height, width, channels) output."""
    outputs, start = [image[..., None]], 0
    for source, channels, kernel, stride, pad, skip, relu in table:
        padded = np.pad(outputs[source], ((pad, pad), (pad, pad), (0, 0)))
        windows = sliding_window_view(padded, (kernel, kernel), (0, 1))[::stride, ::stride].transpose(0, 1, 3, 4, 2)
        windows = windows.reshape(*windows.shape[:2], -1)
        matrix = values[start : start + (windows.shape[2] + 1) * channels].reshape(-1, channels)
        start += matrix.size
        out = windows @ matrix[:-1] + matrix[-1]
        if skip >= 0:
            rows, columns = (np.arange(out.shape[k]) * outputs[skip].shape[k] // out.shape[k] for k in (0, 1))
            out = out + outputs[skip][rows][:, columns]
        outputs.append(out.clip(0) if relu else out)
    return outputs
