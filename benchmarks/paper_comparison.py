"""The comparison table of Sun et al. (2023), and their plot of eq. 2 against the size of the training set.

Every method learns from the same scenes and is scored on the same fresh ones, with stray light and without. The sets
are nested. Ours and YOLO learn from the left images alone, for the same CPU time as each other.
Each training has one core, and a share of the GPU if there is one.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import trials
from yolo_pose import YoloPose

import proxops
from proxops.evaluate.poses import pose_error, summarise
from proxops.perception.regression import REGRESSION_METHODS
from proxops.report.page import new_figure
from proxops.runtime.parallel import parallel_map
from proxops.workflows.examples import collect_examples
from proxops.workflows.train_regression import score_examples

TRAINING_SEED = 0
LIGHTS = {
    "stray-light": {},
    "no-stray-light": {"stars_per_sr": 0.0, "moon_share": 0.0, "earth_glow": 0.0, "glare_share": 0.0},
}
OURS, PEER, SHIPPED = "keypoints (ours)", "YOLO26n-pose", "keypoints (ours), shipped"
COLUMNS = {
    "Mean, %": "mean_position_percent",
    "Mean, deg": "mean_attitude_deg",
    "Median, %": "median_position_percent",
    "Median, deg": "median_attitude_deg",
    "Share under 5 deg": "under_5_deg_share",
    "Share under 10 deg": "under_10_deg_share",
    "Eq. 2": "combined_score",
}


def examples(arguments, stage, size):
    """What the regression methods learn from, and what they are scored on."""
    cache = arguments.out / "cache"
    known = collect_examples(stage, size, TRAINING_SEED, cache, boxed=True)
    return known, collect_examples(stage, arguments.count, trials.TEST_SEED, cache)


def labelled(stage, folder, size):
    if not trials.is_made(data := folder / f"set-{size}"):
        left = proxops.Stage(stage.target, stage.camera, stage.look, stage.range_m)
        proxops.render_dataset(left, data, size, layout="yolo-pose", seed=TRAINING_SEED)
    return data


def regression(arguments, stage, folder, method, size):
    model, minutes = folder / f"{method}-{size:06d}", arguments.regression_minutes * (size / 2000) ** 0.75
    if not trials.is_made(model):
        settings = {"minutes": minutes, "frames": size, "cache": arguments.out / "cache", "check_frames": 0}
        proxops.train_regression(stage, model, method, seed=TRAINING_SEED, **settings)
    return score_examples(proxops.load_model(model), stage, examples(arguments, stage, size)[1])


def guess(arguments, stage, _, method, size):
    """These need no network."""
    known, test = examples(arguments, stage, size)
    poses, truths = known["poses"][:, 0], test["poses"][:, 0]
    if method == "constant":
        rows = [[*np.median(poses[:, :3], axis=0), 1, 0, 0, 0]] * len(truths)
    else:
        rows = poses[nearest(test["image"], known["image"])]
    fixes = [proxops.Fix("uncertain", camera_from_target=as_pose(row)) for row in rows]
    return [pose_error(fix, as_pose(truth), stage.target) for fix, truth in zip(fixes, truths, strict=True)]


def as_pose(row):
    return proxops.Pose.from_wxyz(row[3:], row[:3])


def nearest(queries, images):
    queries, images = (each[..., ::4, ::4].reshape(len(each), -1).astype(np.float32) for each in (queries, images))
    return ((images**2).sum(axis=1) - 2 * queries @ images.T).argmin(axis=1)


def ours(arguments, stage, folder, _, size):
    if not trials.is_made(model := folder / f"keypoints-{size:06d}"):
        settings = {"method": "keypoints", "target": stage.target, "size": "small", "check_frames": 0}
        data = labelled(stage, folder, size) / "labels.json"
        proxops.train_on_labels(data, model, minutes=arguments.minutes, **settings)
    return score(arguments, stage, folder, model.name, proxops.PoseEstimator(model, stage.optics), [model])


def peer(arguments, stage, folder, _, size):
    model = folder / f"yolo-pose-{size:06d}"
    if not (graph := model / "trained.onnx").exists():
        options = [labelled(stage, folder, size) / "data.yaml", model, "--minutes", str(arguments.minutes)]
        script = Path(__file__).with_name("train_yolo_pose.py")
        subprocess.run([arguments.yolo, script, *options], check=True, stdout=sys.stderr)
    return score(arguments, stage, folder, model.name, YoloPose(graph, stage.target, stage.optics), [])


def shipped(arguments, stage, folder, *_):
    """It has no size: it saw new renders at every step."""
    estimator = proxops.PoseEstimator(arguments.model, stage.optics)
    return score(arguments, stage, folder, "given", estimator, [arguments.model])


def score(arguments, stage, folder, name, estimator, models):
    def attempt(number):
        frame = stage.frame(trials.TEST_SEED, number)
        return frame.camera_from_target, {name: estimator.estimate(*frame.images)}

    return trials.trial(folder, name, stage, arguments.count, attempt, models)[name]


METHODS = {OURS: ours, PEER: peer, **dict.fromkeys(REGRESSION_METHODS, regression)}
METHODS |= {SHIPPED: shipped, "constant": guess, "nearest thumbnail": guess}


def measure(arguments, task):
    light, method, size = task
    trials.train_by_cpu_time()
    stage = trials.make_stage(arguments, **LIGHTS[light])
    return summarise(METHODS[method](arguments, stage, arguments.out / light, method, size))


def draw(axes, summaries):
    for method in dict.fromkeys(method for method, _ in summaries):
        scores = {size: each["all"]["combined_score"] for (name, size), each in summaries.items() if name == method}
        if None in scores:
            axes.axhline(scores[None], color="black", linestyle="--", label=method)
        else:
            axes.plot(list(scores), list(scores.values()), marker="o", label=method)
    sizes = sorted({size for _, size in summaries if size})
    axes.set(xscale="log", ylim=(0, 180), xlabel="Training pairs", ylabel="Eq. 2: RMS of percent and degrees")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set_xticks([], minor=True)


def main():
    parser = trials.make_parser(__doc__, count=300)
    parser.add_argument("--sizes", type=int, nargs="+", default=(500, 2000, 8000))
    parser.add_argument("--lights", nargs="+", choices=LIGHTS, default=list(LIGHTS))
    parser.add_argument("--keypoint-sizes", type=int, nargs="*", help="for ours and YOLO, if not --sizes")
    parser.add_argument(
        "--regression-minutes", type=float, default=0.4, help="for 2,000 pairs; it goes with the size's 3/4 power"
    )
    parser.add_argument("--minutes", type=float, default=3.5, help="for each of ours and of YOLO's")
    parser.add_argument("--yolo", help="the Python of an environment with Ultralytics")
    arguments = parser.parse_args()
    keypoint_sizes = arguments.sizes if arguments.keypoint_sizes is None else arguments.keypoint_sizes
    sizes = {SHIPPED: [None], OURS: keypoint_sizes, PEER: keypoint_sizes if arguments.yolo else []}
    for light in arguments.lights:
        stage = trials.make_stage(arguments, **LIGHTS[light])
        examples(arguments, stage, max(arguments.sizes))
        for size in keypoint_sizes:
            labelled(stage, arguments.out / light, size)
    tasks = [
        (light, method, size)
        for method in METHODS
        for size in sorted(sizes.get(method, arguments.sizes), reverse=True)
        for light in arguments.lights
    ]
    measured = dict(zip(tasks, parallel_map(partial(measure, arguments), tasks), strict=True))

    figure, panels = new_figure(1, len(arguments.lights), row_height_in=4.5)
    for axes, light in zip(panels, arguments.lights, strict=True):
        summaries = {task[1:]: summary for task, summary in reversed(measured.items()) if task[0] == light}
        print(f"\n{light}: every frame counts, and one with no pose as 180 deg and 100%\n")
        print(f"| Method | Pairs | No pose | `ok` | {' | '.join(COLUMNS)} |\n" + "|---" * (4 + len(COLUMNS)) + "|")
        for (method, size), summary in sorted(summaries.items(), key=lambda entry: entry[0][0]):
            shares = [f"{summary[status] / summary['frames']:.1%}" for status in ("no_target", "ok")]
            cells = [
                method,
                f"{size:,}" if size else "",
                *shares,
                *(f"{summary['all'][key]:.3g}" for key in COLUMNS.values()),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
        draw(axes, summaries)
        axes.set_title(light.replace("-", " ").capitalize())
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(arguments.out / "combined-score.png", dpi=120)


if __name__ == "__main__":
    main()
