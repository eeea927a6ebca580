from dataclasses import replace

import numpy as np
import pytest

import proxops
from proxops import Pose, Rig
from proxops.perception.acquire import Acquirer
from proxops.perception.estimator import views_of
from proxops.perception.flips import are_twins, find_flips
from proxops.perception.keypoint_pipeline import KeypointPipeline
from proxops.perception.likelihood import explained_edges, marking_nats
from proxops.perception.marking_fit import Sharpener
from proxops.perception.refine import Refiner
from proxops.perception.review import Reviewer
from proxops.perception.search import Finding, Searcher
from proxops.targets.mesh import Material
from proxops.targets.shapes import box, part

RIG = proxops.load_camera("stereo-2m")


@pytest.fixture(scope="module")
def derelict():
    return proxops.load_target("derelict")


@pytest.fixture(scope="module")
def frames(derelict):
    stage = proxops.Stage(derelict, RIG, proxops.load_look("clean"), (25.0, 30.0))
    return [stage.frame(3, number) for number in range(3)]


@pytest.fixture(scope="module")
def reviewer(derelict):
    return Reviewer(derelict, Refiner(derelict.mesh, 0.04), Sharpener(derelict.mesh, 0.04), find_flips(derelict))


def views(images, optics=RIG):
    return list(views_of(optics, images, {}).values())


def test_the_true_pose_explains_several_times_what_a_tilted_one_does(derelict, frames):
    refiner = Refiner(derelict.mesh, 0.04)
    for frame in frames:
        true, tilted = (
            sum(each.nats.sum() for each in explained_edges(pose, views(frame.images), refiner))
            for pose in (frame.camera_from_target, frame.camera_from_target @ Pose.from_rotvec([0.05, 0.05, 0.05]))
        )
        assert true > max(3 * tilted, 60)


def test_markings_count_only_beyond_chance():
    assert marking_nats(5, 100) == marking_nats(0, 0) == 0
    assert 0 < marking_nats(20, 100) < marking_nats(20, 25) < marking_nats(80, 100)


def test_a_tilted_or_flipped_start_ends_at_the_truth(derelict, frames, reviewer):
    flip = find_flips(derelict)[0].target_from_flipped
    for frame in frames:
        for turn in (Pose.from_rotvec([0.05, 0.03, 0]), flip):
            review = reviewer.review(frame.camera_from_target @ turn, views(frame.images))
            assert np.degrees(review.best.pose.angle_to_rad(frame.camera_from_target)) < 0.5
            assert review.is_unflipped
            assert review.is_turned_over == (turn is flip)


def test_nothing_locks_onto_noise_or_another_frame(frames, reviewer):
    noise = np.random.default_rng(0).integers(0, 255, frames[0].images[0].shape, np.uint8)
    for images in ([noise, noise], frames[1].images):
        assert not reviewer.review(frames[0].camera_from_target, views(images)).is_locked


@pytest.mark.parametrize("factor", [0.85, 1.12])
def test_a_review_does_not_excuse_a_wrong_baseline(factor, frames):
    place = RIG.right_from_left
    estimator = proxops.PoseEstimator(
        "derelict", Rig(RIG.left, RIG.right, replace(place, position_m=place.position_m * factor))
    )
    assert [estimator.estimate(*frame.images).status for frame in frames] == ["uncertain"] * len(frames)


def test_a_review_does_not_excuse_a_mirrored_image(frames, monkeypatch):
    monkeypatch.setattr(KeypointPipeline, "_deserves_review", lambda *_: True)
    estimator = proxops.PoseEstimator("derelict", RIG.left)
    fixes = [estimator.estimate(image[:, ::-1]) for frame in frames for image in frame.images]
    assert [fix.status for fix in fixes] == ["uncertain"] * len(fixes)
    assert any("mirrored" in fix.reason for fix in fixes)


def twins_of(derelict, *solids):
    target = replace(derelict, mesh=part(Material("paint", (0.5, 0.5, 0.5), 0.6), solids))
    return [flip for flip in find_flips(target) if flip.is_exact]


@pytest.mark.parametrize("sides_m", [(1, 2, 3), (1, 0.8, 0.6), (1, 1, 1)])
def test_a_half_turn_of_a_box_is_its_twin(derelict, sides_m):
    twins, pose = twins_of(derelict, box(*((0, side) for side in sides_m))), Pose.from_rotvec([0.3, 0.2, 0.1])
    assert all(are_twins(pose, pose @ Pose.from_rotvec(np.pi * axis), twins) for axis in np.eye(3))
    assert not are_twins(pose, pose @ Pose.from_rotvec([0, np.pi / 4, 0]), twins)
    assert len(set(sides_m)) == 1 or not are_twins(pose, pose @ Pose.from_rotvec([0, np.pi / 2, 0]), twins)


def test_one_small_part_leaves_a_shape_no_twin(derelict):
    winged = box((-0.5, 0.5), (-0.5, 0.5), (-0.5, 0.5)), box((-3, 3), (-0.4, 0.4), (-0.01, 0.01))
    assert len(twins_of(derelict, *winged)) == 3
    assert not twins_of(derelict, *winged, box((0.1, 0.5), (0.1, 0.5), (0.5, 0.6)))
    assert not any(flip.is_exact for flip in find_flips(derelict))


def test_a_partly_marked_flip_does_not_overturn_a_fix_that_passed(derelict):
    """Under a sun lamp, which this model never saw, few markings show, and by luck more of them fit the flip."""
    frame = proxops.Stage(derelict, RIG, proxops.load_look("sunlamp"), (25.0, 45.0)).frame(5105, 106)
    fix = proxops.PoseEstimator("derelict", RIG).estimate(*frame.images)
    assert fix.status != "ok" or fix.camera_from_target.angle_to_rad(frame.camera_from_target) < 0.05


@pytest.fixture
def unpainted(monkeypatch):
    """A pipeline that has no markings to prove a pose by."""
    monkeypatch.setattr(Sharpener, "visible", lambda *_: [])
    model = proxops.load_model("derelict")
    model = replace(model, manifest=model.manifest.model_copy(update={"training": {}}))
    return KeypointPipeline(model, proxops.Tolerances(), 1)


def test_a_pose_that_the_other_camera_sees_but_does_not_confirm_is_in_doubt(frames, unpainted, monkeypatch):
    seen = views(frames[0].images)
    assert unpainted(seen, patient=False).status == "ok"
    monkeypatch.setattr(Acquirer, "merge", lambda *_: None)
    monkeypatch.setattr(Searcher, "_disputes", lambda *_: False)
    assert unpainted(seen).cameras == ("left", "right")  # the review joins them
    monkeypatch.setattr(Reviewer, "review", lambda *_: None)
    fix = unpainted(seen)
    assert fix.status == "uncertain" and "only one shows this pose" in fix.reason


@pytest.mark.parametrize("off_rad", [0, 0.06])
def test_keypoints_that_the_edges_correct_by_degrees_get_a_thorough_search(frames, unpainted, monkeypatch, off_rad):
    find, look_again, searches, truth = Searcher.find, Acquirer.look_again, [], frames[0].camera_from_target

    def turned(searcher, seen):
        if (finding := find(searcher, seen)) is None or len(seen) == 1:  # the look in a mirror
            return finding
        found = finding.acquisition
        fit = replace(found.solution.fit, camera_from_target=truth @ Pose.from_rotvec([off_rad, 0, 0]))
        return Finding(replace(found, solution=replace(found.solution, fit=fit)))

    monkeypatch.setattr(Acquirer, "look_again", lambda *given: searches.append(1) or look_again(*given))
    monkeypatch.setattr(Searcher, "find", turned)
    fix = unpainted(views(frames[0].images), patient=False)
    assert bool(searches) == bool(off_rad)
    assert fix.status == "ok" and fix.camera_from_target.angle_to_rad(truth) < 0.01


def test_edges_cannot_vouch_for_a_pose_against_its_near_twin(derelict, frames, monkeypatch):
    monkeypatch.setattr(Sharpener, "visible", lambda *_: [])
    flip, truth, odds = find_flips(derelict)[0], frames[0].camera_from_target, []
    for likeness in (0.95, 0.995):
        fitters = Refiner(derelict.mesh, 0.04), Sharpener(derelict.mesh, 0.04)
        reviewer = Reviewer(derelict, *fitters, [flip._replace(likeness=likeness)])
        true, flipped = reviewer._settle([truth, truth @ flip.target_from_flipped], views(frames[0].images), 0.004, [])
        odds.append((reviewer._log_odds(true, flipped, []), reviewer._log_odds(flipped, true, [])))
    assert odds[0][0] > 1 and odds[1][0] == 0
    assert odds[1][1] == odds[0][1] < -1


@pytest.mark.parametrize(("number", "shift_px"), [(0, 4), (1, 3), (1, -3)])
def test_markings_in_place_do_not_excuse_a_wrong_disparity(derelict, number, shift_px):
    left, right = proxops.Stage(derelict, RIG, proxops.load_look("clean"), (40.0, 60.0)).frame(3, number).images
    assert proxops.PoseEstimator("derelict", RIG).estimate(left, np.roll(right, shift_px, 1)).status == "uncertain"


@pytest.mark.parametrize(("nats", "stands"), [(40.0, False), (70.0, True)])
def test_faint_edges_do_not_count_twice_on_a_rig(frames, reviewer, monkeypatch, nats, stands):
    seen = views(frames[0].images)
    (true,) = reviewer._settle([frames[0].camera_from_target], seen, 0.004, [])
    faint = replace(true, markings=np.zeros(2))
    vars(faint)["nats_by_view"] = np.full(2, nats)
    monkeypatch.setattr(Reviewer, "_settle", lambda *_: [])
    assert reviewer._stands_out(faint, [faint], seen) == stands
