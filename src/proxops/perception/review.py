"""A thorough search around a doubtful pose: many starts, each refined, and the results compared on one scale."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proxops.geometry.pose import Pose, shift_covariance
from proxops.geometry.twist import nudged
from proxops.perception.flips import Flip, are_twins
from proxops.perception.inputs import View
from proxops.perception.keypoints import Sighting
from proxops.perception.likelihood import Stretches, explained_edges, marking_nats
from proxops.perception.marking_fit import Sharpener
from proxops.perception.odds import edge_odds
from proxops.perception.proof import is_beyond_doubt, is_proved
from proxops.perception.refine import NO_PRIOR, Refinement, Refiner
from proxops.perception.solve import Solution, is_in_front, support, support_instead
from proxops.runtime.arrays import Array
from proxops.targets.target import Target

# In degrees, about the axis that a fit knows least, and about the next.
_WIDE_TILTS = [
    (0, 0),
    *((sign * a, sign * b) for a, b in ((5, 0), (10, 0), (17, 0), (0, 8), (7, 8), (7, -8)) for sign in (1, -1)),
]
_NEAR_TILTS = [(5, 0), (-5, 0), (0, 5), (0, -5)]
_FAR, _CLOSE = 0.015, 0.004  # of the radius: how far off a start's edges are taken to be
_SAME_PLACE, _NEAR_TWIN_LIKENESS = 0.008, 0.99
_MIN_LIKENESS, _MAX_CLIMBS, _PROGRESS = 0.5, 3, 1.15
_SAME_POSE_RAD, _SAME_SIDE_RAD = math.radians(3), math.radians(40)
_LEAST_NATS, _LEAST_MARKING_NATS, _EVENNESS, _MOST_RIVAL_SHARE = 60.0, 30.0, 0.4, 0.65
_LEAST_SUPPORT, _STRAY_SUPPORT, _FLIP_LOG_ODDS = 0.3, 0.02, 2.0
_LUCKY_NATS, _LEAST_JOINT_SHARE = 8.0, 0.55


@dataclass(frozen=True, eq=False)
class Candidate:
    refinement: Refinement
    edges: Sequence[Stretches]  # for each view
    markings: Array  # for each view, their nats

    @cached_property
    def nats_by_view(self) -> Array:
        return [each.nats.sum() for each in self.edges] + self.markings

    def nats_beyond(self, other: Candidate) -> float:
        """What this pose explains and another does not."""
        edges = sum(own.nats_beyond(rest) for own, rest in zip(self.edges, other.edges, strict=True))
        return max(edges, 0) + max(self.markings.sum() - other.markings.sum(), 0)

    @property
    def pose(self) -> Pose:
        return self.refinement.camera_from_target

    @property
    def nats(self) -> float:
        return float(self.nats_by_view.sum())

    @property
    def shows_in_every_view(self) -> bool:
        """Edges along a rig's baseline fit at any disparity, so a faint showing in one view is none."""
        return self.nats >= _LEAST_NATS and self.nats_by_view.min() >= _EVENNESS * self.nats_by_view.max()

    @property
    def is_marked(self) -> bool:
        return self.markings.sum() >= _LEAST_MARKING_NATS


@dataclass(frozen=True, eq=False)
class Review:
    """
    Attributes:
        is_locked: The images show this pose far better than any other near it, so it is right or else a flip.
        is_unflipped: It is also clearly likelier than every pose far from it.
        moved_rad: How far it is from where the search started.
    """

    best: Candidate
    is_locked: bool
    is_unflipped: bool
    moved_rad: float

    @property
    def is_turned_over(self) -> bool:
        return self.moved_rad > _SAME_SIDE_RAD


class Reviewer:
    def __init__(self, target: Target, refiner: Refiner, sharpener: Sharpener, flips: Sequence[Flip]) -> None:
        self._target, self._refiner, self._sharpener = target, refiner, sharpener
        self._twins = [flip for flip in flips if flip.is_exact]
        self._near_twins = [flip for flip in flips if flip.likeness >= _NEAR_TWIN_LIKENESS]
        self._flips = [flip.target_from_flipped for flip in flips if flip.likeness >= _MIN_LIKENESS]

    def review(
        self, start: Pose, views: Sequence[View], solutions: Sequence[Solution] = (), sightings: Sequence[Sighting] = ()
    ) -> Review | None:
        """Search from `start`, tilts of the keypoints' `solutions`, and flips. `sightings` help to choose."""
        found = sorted(self._search(start, solutions, views), key=lambda each: -each.nats)
        sides: list[Candidate] = []
        for each in found:
            sides += [each] if all(self._angle_rad(each.pose, other.pose) > _SAME_SIDE_RAD for other in sides) else []
        if not sides:
            return None
        # A pose that explains far less than the best cannot win, however little contradicts it.
        hopeful = [each for each in sides if each.nats >= sides[0].nats / 2] or sides[:1]
        margins = [
            min((self._log_odds(each, other, sightings) for other in sides if other is not each), default=math.inf)
            for each in hopeful
        ]
        best = hopeful[int(np.argmax(margins))]
        supports = {each: support(each.pose, sightings, self._target) if sightings else 1.0 for each in sides}
        # A regular pattern also fits a cell out of step, so the keypoints must put the outline where this pose does.
        is_placed = max(supports.values()) >= _LEAST_SUPPORT or is_beyond_doubt(best.refinement)
        is_locked = is_placed and self._stands_out(best, found, views)
        is_named = best.is_marked or (bool(sightings) and supports[best] >= _LEAST_SUPPORT)
        is_unflipped = is_locked and is_named and max(margins) >= _FLIP_LOG_ODDS
        return Review(best, is_locked, is_unflipped, self._angle_rad(best.pose, start))

    def shows(self, pose: Pose, views: Sequence[View]) -> bool:
        """Whether every view shows the target in nearly this pose."""
        return any(each.shows_in_every_view for each in self._settle([pose], views, _CLOSE, []))

    def nats(self, pose: Pose, view: View) -> float:
        """How much of one image the best pose near this one explains."""
        return sum(each.nats for each in self._settle([pose], [view], _CLOSE, []))

    def _search(self, start: Pose, solutions: Sequence[Solution], views: Sequence[View]) -> list[Candidate]:
        found = self._settle([start], views, _CLOSE, [])
        if not (found and is_proved(found[0].refinement)):
            for fit in (solution.fit for solution in solutions):
                found = self._settle(
                    self._tilts(fit.camera_from_target, fit.covariance, _WIDE_TILTS), views, _FAR, found
                )
        before = -math.inf
        for _ in range(_MAX_CLIMBS if found else 0):
            best = max(found, key=lambda each: each.nats)
            if best.nats <= _PROGRESS * before:
                break
            before, found = (
                max(best.nats, 0),
                self._settle((best.pose @ flip for flip in self._flips), views, _CLOSE, found),
            )
            if not is_proved(best.refinement):
                found = self._settle(
                    self._tilts(best.pose, best.refinement.covariance, _NEAR_TILTS), views, _FAR, found
                )
        return found

    def _settle(
        self, starts: Iterable[Pose], views: Sequence[View], spread: float, known: Sequence[Candidate]
    ) -> list[Candidate]:
        """The `known` candidates, and the new ones that these starts lead to."""
        found = list(known)
        for start in starts:
            rough = self._refine(start, views, spread)
            if rough is None or any(self._is_at(rough.camera_from_target, each.pose) for each in found):
                continue
            if refined := self._refine(rough.camera_from_target, views, 0.0):
                found.append(self._rate(refined, views))
        return found

    def _stands_out(self, best: Candidate, found: Sequence[Candidate], views: Sequence[View]) -> bool:
        near = (each.nats for each in found if _SAME_POSE_RAD < self._angle_rad(each.pose, best.pose) <= _SAME_SIDE_RAD)
        if not (best.shows_in_every_view and max(near, default=0) <= _MOST_RIVAL_SHARE * best.nats):
            return False
        # A rig sees the same edges twice, and with them the same luck.
        if not (best.is_marked or best.nats_by_view.max() >= _LEAST_NATS):
            return False
        # If the scale or the rig is wrong, each view explains far more once it is free of the other.
        apart = (each.nats for view in views for each in self._settle([best.pose], [view], _FAR, []))
        return len(views) == 1 or best.nats >= _LEAST_JOINT_SHARE * sum(apart)

    def _is_at(self, pose: Pose, other: Pose) -> bool:
        mesh = self._target.mesh
        return bool(np.abs(pose.apply(mesh.hull_m) - other.apply(mesh.hull_m)).max() < _SAME_PLACE * mesh.radius_m)

    def _log_odds(self, one: Candidate, other: Candidate, sightings: Sequence[Sighting]) -> float:
        """Three witnesses, weighted by how seldom each prefers a flip to the truth."""
        tight = (one.nats_beyond(other) + _LUCKY_NATS) / (other.nats_beyond(one) + _LUCKY_NATS)
        loose = edge_odds(one.refinement, other.refinement, self._target.mesh)
        if not (one.is_marked or other.is_marked):
            if are_twins(one.pose, other.pose, self._twins):
                tight = loose = 1.0
            elif are_twins(one.pose, other.pose, self._near_twins):
                # Which of the two happens to fit more snugly outweighs the few edges that differ.
                tight, loose = min(tight, 1.0), min(loose, 1.0)
        own, rest = (
            _STRAY_SUPPORT + (support_instead(a.pose, b.pose, sightings, self._target) if sightings else 0)
            for a, b in ((one, other), (other, one))
        )
        return 1.5 * math.log(tight) + 0.5 * math.log(loose * own / rest)

    def _angle_rad(self, pose: Pose, other: Pose) -> float:
        return self._target.nearest_equivalent(pose, other).angle_to_rad(other)

    def _refine(self, pose: Pose, views: Sequence[View], spread: float) -> Refinement | None:
        if not self._is_in_front(pose, views):
            return None
        refined = self._refiner.refine(pose, views, NO_PRIOR, spread * self._target.mesh.radius_m)
        return refined if self._is_in_front(refined.camera_from_target, views) else None

    def _is_in_front(self, pose: Pose, views: Sequence[View]) -> bool:
        return all(is_in_front(view.camera_from_left @ pose, self._target) for view in views)

    def _rate(self, refined: Refinement, views: Sequence[View]) -> Candidate:
        visible = self._sharpener.visible(refined.camera_from_target, views)
        refined = self._sharpener.sharpen(refined, views, NO_PRIOR, visible)
        pose = refined.camera_from_target
        markings = [marking_nats(*counts) for counts in self._sharpener.count(pose, views, visible)] or [0.0]
        return Candidate(refined, explained_edges(pose, views, self._refiner), np.array(markings))

    def _tilts(self, pose: Pose, covariance: Array, tilts_deg: Sequence[tuple[int, int]]) -> list[Pose]:
        """Turns of a fitted pose, each with the shift that keeps what the fit is sure of in place."""
        middle = Pose(np.eye(3), self._target.mesh.centre_m)
        covariance = shift_covariance(covariance, pose.rotation @ middle.position_m)
        variances, axes = np.linalg.eigh(covariance[3:, 3:])
        turns_rad = np.radians(tilts_deg) @ (axes[:, :0:-1] * np.sqrt(variances[:0:-1].clip(0) / variances[2])).T
        steps = turns_rad @ np.linalg.solve(covariance[3:, 3:], covariance[3:])
        return [nudged(pose @ middle, step) @ middle.inverse() for step in steps]
