"""Detectors' heads decoded in plain NumPy, and boxes scored by pycocotools."""

import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def anchor_rows(grid, anchors, size, head="v3", reach=1):
    """From (rows, columns, anchors, numbers) to (..., x y w h and each class's score)."""
    rows, columns = grid.shape[:2]
    cells = np.stack(np.meshgrid(range(columns), range(rows)), axis=-1)[:, :, None]
    shares = np.reshape(anchors, (-1, 2)) / size
    if head == "v5":
        offsets, sizes = 2 * sigmoid(grid[..., :2]) - 0.5, (2 * sigmoid(grid[..., 2:4])) ** 2
    else:
        offsets, sizes = reach * (sigmoid(grid[..., :2]) - 0.5) + 0.5, np.exp(grid[..., 2:4])
    scores = sigmoid(grid[..., 4:5]) * sigmoid(grid[..., 5:])
    return np.concatenate([(cells + offsets) / (columns, rows), sizes * shares, scores], axis=-1)


def fastestdet_rows(grid):
    rows, columns = grid.shape[:2]
    cells = np.stack(np.meshgrid(range(columns), range(rows)), axis=-1)
    centres = (cells + np.tanh(grid[..., 1:3])) / (columns, rows)
    return np.concatenate([centres, sigmoid(grid[..., 3:5]), grid[..., :1] * grid[..., 5:]], -1)


def suppressed(parts, threshold=0.25, overlap=0.45, most=20):
    """Rows of top, left, bottom, right, class and score."""
    rows, kept = np.concatenate([part.reshape(-1, part.shape[-1]) for part in parts]), []
    for x, y, width, height, *scores in sorted(rows.tolist(), key=lambda row: -max(row[4:])):
        if max(scores) < threshold or len(kept) == most:
            break
        width, height = min(width, 4), min(height, 4)
        box = [y - height / 2, x - width / 2, y + height / 2, x + width / 2]
        label = np.argmax(scores)
        if all(other[4] != label or _iou(box, other) <= overlap for other in kept):
            kept.append([*box, label, max(scores)])
    kept = np.reshape(kept, (-1, 6))
    kept[:, :4] = kept[:, :4].clip(0, 1)
    return kept


def _iou(a, b):
    shared = np.prod([max(min(a[i + 2], b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1)])
    return shared and shared / (sum((c[2] - c[0]) * (c[3] - c[1]) for c in (a, b)) - shared)


def fomo_cells(grid, threshold=0.5, most=20):
    rows, columns, count = grid.shape
    peaks = {}
    for y, x, label in np.ndindex(rows, columns, count - 1):
        score = grid[y, x, label + 1]
        around = grid[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2, label + 1]
        if score >= max(around.max(), threshold) and score > peaks.get((y, x), (0, 0))[1]:
            peaks[y, x] = label, score
    kept = []
    for (y, x), (label, score) in sorted(peaks.items(), key=lambda each: -each[1][1]):
        if all(max(abs(y - v), abs(x - u)) > 1 or label != other for v, u, _, _, other, _ in kept):
            kept.append([y, x, y + 1, x + 1, label, score])
    return np.reshape(kept[:most], (-1, 6)) / [rows, columns, rows, columns, 1, 1]


def detections(boxes, classes, scores, count):
    """One inference's, in the form of `suppressed`."""
    rows = np.column_stack([boxes.reshape(-1, 4), classes.ravel(), scores.ravel()])
    assert not rows[int(count.item()) :].any()
    return rows[: int(count.item())]


def coco_scores(labels, found, categories):
    """AP and AP50. `found` has each listed image's rows, and `categories` each class's id."""
    results = []
    for image, rows in zip(labels["images"], found, strict=True):
        for top, left, bottom, right, label, score in rows.tolist():
            box = np.multiply(
                [left, top, right - left, bottom - top], [image["width"], image["height"]] * 2
            )
            ids = {"image_id": image["id"], "category_id": categories[int(label)]}
            results.append({**ids, "bbox": box.tolist(), "score": score})
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        numbered = enumerate(labels["annotations"], 1)
        notes = [{"iscrowd": 0, "area": 1, **each, "id": number} for number, each in numbered]
        truth.dataset = {"info": {}, **labels, "annotations": notes}
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.params.catIds = list(categories)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return tuple(evaluation.stats[:2])
