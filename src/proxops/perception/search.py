"""Finding the target in one image or two, and deciding which of a rig's cameras to believe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxops.perception.acquire import DISSENTING_SUPPORT, Acquirer, Acquisition
from proxops.perception.finder import Finder
from proxops.perception.inputs import View
from proxops.perception.model import Model
from proxops.runtime.arrays import Array, unit

_CANDIDATE_SCORES = (0.15, 0.03)  # the second is for frames in which the first finds nothing
_MAX_CANDIDATES = 2
_SUFFICIENT_BELIEF = 0.8
_CREDIBLE_PRESENCE = 0.5
_SAME_PLACE = 0.12  # of the target's radius, across the line of sight
_SAME_ATTITUDE_RAD = math.radians(20)


@dataclass(frozen=True, eq=False)
class Finding:
    """
    Attributes:
        disputed: The other camera sees the target too, but not in this pose.
        scale: If so, and a wrong scale would explain it: the size that the two cameras measure, over the mesh's.
        is_unconfirmed: The other camera sees the target in this place, but does not bear out the pose.
    """

    acquisition: Acquisition
    disputed: bool = False
    scale: float | None = None
    is_unconfirmed: bool = False


class Searcher:
    def __init__(self, model: Model, threads: int) -> None:
        self._target = model.target
        self._finder, self.acquirer = Finder(model, threads), Acquirer(model, threads)

    def find(self, views: Sequence[View]) -> Finding | None:
        """From both of a rig's images if they agree, and otherwise from the better one."""
        return next(filter(None, (self._find(views, score) for score in _CANDIDATE_SCORES)), None)

    def _find(self, views: Sequence[View], min_score: float) -> Finding | None:
        left = self._find_in(views[0], 0, min_score)
        if len(views) == 1:
            return None if left is None else Finding(left)
        if left is not None and (joint := self.acquirer.extend(left, views[1], 1)):
            return Finding(joint)

        # Where the left image puts the target, the right does not show it. Only a search of the whole right image can
        # tell a blinded camera from a wrong scale or calibration, which moves the target elsewhere.
        right = self._find_in(views[1], 1, min_score)
        if right is None:
            return None if left is None else Finding(left)
        if left is None:
            return Finding(self.acquirer.extend(right, views[0], 0) or right)
        best, other = (left, right) if left.belief >= min(right.belief, _SUFFICIENT_BELIEF) else (right, left)
        if joint := self.acquirer.merge(best, other.sightings):
            return Finding(joint)
        if self._disputes(other, best, views):
            return Finding(best, disputed=True, scale=self._scale(left, right, views[1]))
        return Finding(best, is_unconfirmed=other.presence >= _CREDIBLE_PRESENCE)

    def _find_in(self, view: View, eye: int, min_score: float) -> Acquisition | None:
        best = None
        for detection in self._finder.rough_boxes(view.pyramid, min_score)[:_MAX_CANDIDATES]:
            found = self.acquirer.acquire(view, eye, detection)
            if found is not None and (best is None or found.belief > best.belief):
                best = found
                if best.belief >= _SUFFICIENT_BELIEF:
                    break
        return best

    def _disputes(self, other: Acquisition, best: Acquisition, views: Sequence[View]) -> bool:
        """Whether a camera is sure of another pose, or at least of another place."""
        camera_from_left = views[other.eyes[0]].camera_from_left
        seen_m, expected_m = (camera_from_left.apply(self._centre_m(each)) for each in (other, best))
        astray_m = np.linalg.norm(unit(seen_m) - unit(expected_m)) * np.linalg.norm(expected_m)
        is_elsewhere = other.presence >= _CREDIBLE_PRESENCE and astray_m > _SAME_PLACE * self._target.mesh.radius_m
        return bool(other.belief >= DISSENTING_SUPPORT or is_elsewhere)

    def _scale(self, left: Acquisition, right: Acquisition, right_view: View) -> float | None:
        """Each camera's range is in proportion to the size that it assumes, and so is the baseline that they imply."""
        if self._target.nearest_equivalent(right.pose, left.pose).angle_to_rad(left.pose) > _SAME_ATTITUDE_RAD:
            return None
        baseline_m = right_view.camera_from_left.inverse().position_m
        left_m, right_m = self._centre_m(left), self._centre_m(right) - baseline_m
        # One camera's range is far less certain than its bearing, so only the parts across the line of sight count.
        sight = unit(left_m + right_m)
        implied_m, declared_m = np.cross(left_m - right_m, sight), np.cross(baseline_m, sight)
        overlap = implied_m @ declared_m
        is_along = overlap > 0.95 * np.linalg.norm(implied_m) * np.linalg.norm(declared_m)
        is_measurable = np.linalg.norm(implied_m) > 0.2 * _SAME_PLACE * self._target.mesh.radius_m
        return float(declared_m @ declared_m / overlap) if is_along and is_measurable else None

    def _centre_m(self, found: Acquisition) -> Array:
        return found.pose.apply(self._target.mesh.centre_m)
