"""What the tracker does with a frame: follow the edges from the prediction, and have it audited when in doubt."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from proxops.formats.results import Fix
from proxops.geometry.pose import Pose, shift_covariance
from proxops.navigation.edge_fix import EdgeFix
from proxops.navigation.edge_hunt import hunt_edges, is_better, outmarks
from proxops.navigation.filter import Motion, State
from proxops.navigation.flip_audit import FlipAudit
from proxops.navigation.lookout import Exposure, Lookout
from proxops.navigation.timeline import Measurement, Timeline
from proxops.navigation.trust import Trust, can_check, is_clear, separation
from proxops.perception.estimator import PoseEstimator
from proxops.runtime.arrays import Array
from proxops.targets.target import Target

_FIRST_POSE_SIGMA, _FIRST_POSE_SIGMA_RAD = 0.03, math.radians(2)  # the first is a share of the radius
_SAME_FIT, _POSSIBLE = 12.0, 40.0  # squared deviations between two fixes of one frame
_FLIPPED_RAD = math.radians(20)
_REVIEW_EVERY = 5
_EXACT = np.zeros((6, 6))


class Outcome(NamedTuple):
    refusal: str | None  # why the frame does not bear the track out
    edges: EdgeFix | None = None


class Pursuit:
    def __init__(self, target: Target, motion: Motion, trust: Trust, flip_audit: FlipAudit | None) -> None:
        self._target, self._motion, self.trust, self._flip_audit = target, motion, trust, flip_audit
        self.timeline: Timeline | None = None
        self.found: Fix | None = None  # the networks' last fix
        self._doubted = 0  # how many of their fixes in a row were uncertain
        self._is_rough = False  # whether the state is only a first pose that no image has refined

    def start(self, camera_from_target: Pose, lookout: Lookout, exposure: Exposure) -> None:
        mesh = self._target.mesh
        covariance = np.diag(np.repeat([_FIRST_POSE_SIGMA * mesh.radius_m, _FIRST_POSE_SIGMA_RAD], 3) ** 2)
        covariance = shift_covariance(covariance, -camera_from_target.rotation @ mesh.centre_m)
        first = lookout.errors.from_outside(camera_from_target, covariance, exposure.time_s, exposure.world_from_camera)
        self.timeline = Timeline(self._motion, first)
        self.trust.begin(vouched=True)
        self._is_rough = True

    def take(self, lookout: Lookout, exposure: Exposure, estimator: PoseEstimator | None) -> Outcome:
        if self.timeline is None:
            found = self._ask(estimator, exposure) if estimator else Fix("no_target", "no first pose has been given")
            return self._restart(found, lookout, exposure) if found.camera_from_target else Outcome(found.reason)
        state = self.timeline.at(exposure.time_s)
        guess, covariance = lookout.errors.expect(state, exposure.world_from_camera)
        outcome = self._follow(lookout, exposure, state, guess, covariance)
        # The networks know the whole target, and guess wildly at a part of it.
        estimator = None if lookout.aligner.is_close and can_check(state) else estimator
        self.trust.is_watched = estimator is not None
        verdict = self._check(outcome.edges, lookout, exposure, state, guess, estimator)
        if verdict or outcome.edges is None:
            return verdict or outcome
        return self._correct(outcome.edges, lookout, exposure, state, guess)

    def _ask(self, estimator: PoseEstimator, exposure: Exposure) -> Fix:
        self.trust.audited(exposure.time_s)
        # A view that the thorough search could not settle will hardly have changed by the next frame.
        patient = self._doubted % _REVIEW_EVERY == 0
        self.found = estimator.estimate_views(list(exposure.views.values()), patient, is_tracked=True)
        self._doubted = self._doubted + 1 if self.found.status == "uncertain" else 0
        return self.found

    def _follow(self, lookout: Lookout, exposure: Exposure, state: State, guess: Pose, covariance: Array) -> Outcome:
        is_usual = partial(self.trust.is_usual, lookout)
        if (edges := hunt_edges(lookout, guess, covariance, exposure.views, is_usual, self._is_rough)) is None:
            return Outcome("the target is predicted behind the camera")
        refusal = self.trust.objection(lookout, edges, state, self._motion.is_physical)
        return Outcome(refusal) if refusal else Outcome(None, edges)

    def _correct(self, edges: EdgeFix, lookout: Lookout, exposure: Exposure, state: State, guess: Pose) -> Outcome:
        measurement = lookout.errors.from_edges(edges, exposure.time_s, exposure.world_from_camera)
        if not self._add(measurement, state):
            if not self.trust.yields(lookout, edges, guess, at_once=not self._motion.is_physical):
                return Outcome("the target is not where its motion would have put it")
            self._add(replace(measurement, overrules=True), state)
        return self._took(measurement, edges, lookout, exposure)

    def _check(
        self,
        edges: EdgeFix | None,
        lookout: Lookout,
        exposure: Exposure,
        state: State,
        guess: Pose,
        estimator: PoseEstimator | None,
    ) -> Outcome | None:
        """Ask a witness, if there is cause to. None if the track's own edges should stand."""
        is_wanted = self.trust.wants_audit(lookout, exposure.time_s, edges, state)
        if not (is_wanted or (edges and self.trust.has_faded(lookout, edges))):
            return None
        # The markings answer several times faster, but the networks keep their turns: a flip may share all in view.
        if (estimator is None or not is_wanted) and (found := self._ask_markings(edges, exposure, guess)):
            return self._audit_flips(found, edges.camera_from_target if edges else guess, lookout, exposure)
        if estimator is None:
            return None
        return self._audit(self._ask(estimator, exposure), edges, lookout, exposure, state, guess)

    def _audit(
        self, found: Fix, edges: EdgeFix | None, lookout: Lookout, exposure: Exposure, state: State, guess: Pose
    ) -> Outcome | None:
        """Weigh the networks' fix against the track."""
        pose, mesh = found.camera_from_target, self._target.mesh
        if pose is None:
            return None
        found = found.moved(min(self._target.symmetries, key=lambda each: guess.angle_to_rad(pose @ each)))
        is_vague = not can_check(state)
        agrees = self.trust.is_same(found, guess if edges is None else edges.camera_from_target, mesh)
        if self.trust.weigh(found, agrees, is_held=edges is not None, is_vague=is_vague):
            return self._restart(found, lookout, exposure)
        # Until the rates are known, the prediction is too poor a start for edges alone.
        is_young = self._is_rough or is_vague or self.trust.is_young
        if not (agrees and (found.status == "ok" or is_young)):
            return None
        measurement, second = self._measure(found, lookout, exposure)
        if edges is not None and not (self._is_rough or is_vague) and outmarks(edges, second):
            return None
        if edges is not None and not is_young:
            is_alike = separation(found, edges.camera_from_target) < _POSSIBLE
            is_same_fit = second is not None and edges.separation(second) < _SAME_FIT
            if is_alike and (is_same_fit or second is None or is_better(edges, second)):
                return None
            self.trust.grow_young()
        self._add(replace(measurement, overrules=found.status == "ok"), state)
        return self._took(measurement, second, lookout, exposure)

    def _ask_markings(self, edges: EdgeFix | None, exposure: Exposure, guess: Pose) -> Fix | None:
        """Edges that fit nowhere cannot mislead, unless the pose is the user's first."""
        if self._flip_audit is None or (edges is None and not self._is_rough):
            return None
        if not self.trust.is_watched:
            self.trust.audited(exposure.time_s)
        pose, eyes = (edges.camera_from_target, edges.eyes) if edges else (guess, tuple(exposure.views))
        return self._flip_audit(pose, [exposure.views[eye] for eye in eyes], edges is not None and edges.is_marked)

    def _audit_flips(self, found: Fix, pose: Pose, lookout: Lookout, exposure: Exposure) -> Outcome | None:
        """Weigh the markings' fix against the pose that they were asked about."""
        assert found.camera_from_target is not None
        agrees = pose.angle_to_rad(found.camera_from_target) < _FLIPPED_RAD
        if not self.trust.weigh(found, agrees, is_held=True, is_vague=self._is_rough, witness="the markings show"):
            return None
        return self._restart(found, lookout, exposure, vouched=self._is_rough)

    def _restart(self, found: Fix, lookout: Lookout, exposure: Exposure, vouched: bool = False) -> Outcome:
        measurement, edges = self._measure(found, lookout, exposure)
        self.timeline, self._is_rough = Timeline(self._motion, measurement), False
        self.trust.begin(found, vouched)
        return self._took(measurement, edges, lookout, exposure)

    def _measure(self, found: Fix, lookout: Lookout, exposure: Exposure) -> tuple[Measurement, EdgeFix | None]:
        """The networks' fix for the filter, and the edges at it if they are clear."""
        pose, covariance = found.camera_from_target, found.covariance
        assert pose is not None and covariance is not None
        edges, seen_at = lookout.search(pose, _EXACT, exposure.views), (exposure.time_s, exposure.world_from_camera)
        if edges is None or not is_clear(edges):
            return lookout.errors.from_outside(pose, covariance, *seen_at), None
        # The keypoints hold the pose where the edges leave it loose, but only the edges say what its error depends on.
        return lookout.errors.from_edges(replace(edges, camera_from_target=pose), *seen_at), edges

    def _add(self, measurement: Measurement, state: State) -> bool:
        if self.timeline is None or self._is_rough:
            self.timeline, self._is_rough = Timeline(self._motion, measurement), False
            return True
        return self.timeline.add(measurement, state)

    def _took(self, measurement: Measurement, edges: EdgeFix | None, lookout: Lookout, exposure: Exposure) -> Outcome:
        lookout.errors.took(measurement, edges, exposure.world_from_camera)
        if edges is not None:
            lookout.remember(edges, exposure.views)
        self.trust.followed(lookout, edges, exposure.time_s, exposure.count_pictures())
        return Outcome(None, edges)
