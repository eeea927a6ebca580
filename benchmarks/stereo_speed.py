"""The CPU time for a pair: ours, the paper's method, and YOLO26n-pose with PoseLib. One thread each, turn about.

OUT is the folder in which paper_comparison.py trained the other two.
"""

import os
import time
from collections import defaultdict

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import trials
from yolo_pose import YoloPose

import proxops


def main():
    parser = trials.make_parser(__doc__, count=100)
    arguments = parser.parse_args()
    stage, models = trials.make_stage(arguments), arguments.out / "stray-light"
    methods = {
        "Ours": proxops.PoseEstimator(arguments.model, stage.optics),
        "The paper's": proxops.PoseEstimator(max(models.glob("sift-transformer-*")), stage.optics),
    }
    for peer in sorted(models.glob("yolo-pose-*/"))[-1:]:
        for name, graph in (("as trained", "trained.onnx"), ("at 640 px", "640.onnx")):
            methods[f"YOLO26n-pose {name}, and PoseLib"] = YoloPose(peer / graph, stage.target, stage.optics)
    seconds = defaultdict(list)
    for number in range(arguments.count + 1):
        images = stage.frame(trials.TEST_SEED, number).images
        for name, method in methods.items():
            start = time.process_time()
            method.estimate(*images)
            seconds[name].append(time.process_time() - start)
    print("| | Median, ms | 99th percentile, ms | Median, over ours |\n|---|---|---|---|")
    for name, values in seconds.items():
        median, tail = 1000 * np.percentile(values[1:], [50, 99])
        print(f"| {name} | {median:.1f} | {tail:.1f} | {median / 1000 / np.median(seconds['Ours'][1:]):.1f} |")


if __name__ == "__main__":
    main()
