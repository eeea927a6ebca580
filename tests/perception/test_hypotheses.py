from dataclasses import replace

import numpy as np
import pytest

import proxops
from proxops import Pose
from proxops.geometry.crop import crop_around
from proxops.perception.acquire import Acquisition
from proxops.perception.flips import find_flips
from proxops.perception.hypotheses import Arbiter
from proxops.perception.inputs import Pyramid, View
from proxops.perception.keypoints import Sighting
from proxops.perception.marking_fit import Sharpener
from proxops.perception.refine import Refiner
from proxops.perception.solve import propose, solve

FLIP = Pose.from_rotvec([0, 0, np.pi], [0, 0.045, 0])


def decide(target, frame, camera, flipped_mass):
    """What the edges make of keypoints that put this much of their probability on the half-turn flip."""
    truth, count = frame.camera_from_target, len(target.keypoints_m)
    crop = crop_around(truth.apply(target.mesh.hull_m), 160)
    modes = [
        crop.camera.project((crop.crop_from_camera @ pose).apply(target.keypoints_m)) for pose in (truth, truth @ FLIP)
    ]
    pixels_px = np.stack(modes, axis=1).reshape(-1, 2) + np.random.default_rng(0).normal(0, 0.5, (2 * count, 2))
    look = Sighting(crop, pixels_px, np.ones(2 * count), np.tile([1 - flipped_mass, flipped_mass], count), 1.0)
    proposals = propose(look, target)
    found = Acquisition(solve(proposals, [look], target), [look], proposals, 1.0)
    sigma_m = 0.003 * target.mesh.radius_m
    arbiter = Arbiter(target, Refiner(target.mesh, sigma_m), Sharpener(target.mesh, sigma_m), find_flips(target))
    decision = arbiter.decide(found, [View(camera, Pose.identity(), Pyramid(frame.images[0]))])
    return decision, np.degrees(decision.winner.pose.angle_to_rad(truth))


@pytest.fixture(scope="module")
def frames(clean_stage):
    return [clean_stage.frame(8, number) for number in range(8)]


def test_the_edges_challenge_a_flip_that_nearly_all_the_keypoints_support(tango, speedplus, frames):
    assert not any(decide(tango, frame, speedplus, 0.01)[0].contested for frame in frames)
    assert sum(decide(tango, frame, speedplus, 0.99)[0].contested for frame in frames) >= 7


def test_the_edges_settle_a_vote_that_the_flip_would_win(tango, speedplus, frames):
    decided = [decide(tango, frame, speedplus, 0.6) for frame in frames]
    assert sum(error_deg < 5 and decision.support > 0.9 for decision, error_deg in decided) >= 6
    assert all(decision.support < 0.7 for decision, error_deg in decided if error_deg > 5)


def test_a_declared_symmetry_is_no_rival(tango, speedplus, frames):
    symmetric = replace(tango, symmetries=(Pose.identity(), FLIP))
    assert all(flip.target_from_flipped.angle_to_rad(FLIP) > 1 for flip in find_flips(symmetric))
    decisions = [decide(symmetric, frame, speedplus, 0.4)[0] for frame in frames[:3]]
    assert all(decision.winner.solution.support > 0.95 and not decision.contested for decision in decisions)


def test_the_likest_flip_is_found_wherever_the_mesh_is_placed():
    derelict, placed = proxops.load_target("derelict"), Pose.from_rotvec([0.5, -0.3, 0.2], [40, -7, 3])
    likest = find_flips(replace(derelict, mesh=derelict.mesh.placed(placed)))[0]
    turn = placed.inverse() @ likest.target_from_flipped @ placed
    assert np.degrees(turn.angle_to_rad(Pose.from_rotvec([0, 0, np.pi]))) < 1
    assert np.linalg.norm(turn.position_m) < 0.2
