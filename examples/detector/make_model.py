"""Writes a detector that needs no training: it finds bright squares of 16 pixels in a picture of 96 by 128.

python make_model.py squares.onnx
"""

import sys

import numpy as np
import onnx
from onnx import numpy_helper, parser

GRAPH = """
<ir_version: 10, opset_import: ["": 21]>
squares (float[1, 3, 96, 128] images) => (float[found, 4] boxes, float[found] scores)
<int64[1] channels = {1}, int64[3] one_class = {1, 1, -1}, int64[1] flat = {-1}, int64[1] first = {0},
 int64 last = {2}, int64[1] most = {8}, float[1] overlap = {0.1}, float[1] least = {0.8}> {
    grey = ReduceMean(images, channels)
    brightness = AveragePool<kernel_shape = [16, 16], strides = [4, 4]>(grey)
    class_scores = Reshape(brightness, one_class)
    all_boxes = Unsqueeze(anchors, first)
    kept = NonMaxSuppression(all_boxes, class_scores, most, overlap, least)
    rows = Gather<axis = 1>(kept, last)
    boxes = Gather(anchors, rows)
    all_scores = Reshape(brightness, flat)
    scores = Gather(all_scores, rows)
}
"""


def main() -> None:
    corners = np.mgrid[0:81:4, 0:113:4].reshape(2, -1).T.astype(np.float32)
    model = parser.parse_model(GRAPH)
    model.graph.initializer.append(numpy_helper.from_array(np.hstack([corners, corners + 16]), "anchors"))
    onnx.save(model, sys.argv[1])


if __name__ == "__main__":
    main()
