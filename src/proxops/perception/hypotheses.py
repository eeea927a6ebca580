"""Rival poses, half-turn flips among them, decided against the image's edges."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from proxops.geometry.pose import Pose
from proxops.perception.acquire import Acquisition
from proxops.perception.fit import Fit
from proxops.perception.flips import Flip, are_twins
from proxops.perception.inputs import View
from proxops.perception.marking_fit import Sharpener
from proxops.perception.odds import edge_odds
from proxops.perception.refine import NO_PRIOR, Refinement, Refiner
from proxops.perception.solve import Solution, is_in_front, solve, support, support_instead
from proxops.targets.target import Target

_DISTINCT_RAD = math.radians(20)
_MIN_RIVAL_SUPPORT, _MAX_SUPPORTED_RIVALS = 0.15, 2
_MIN_LIKENESS, _MIN_DOUBT = 0.7, 0.002
# A network also sees markings, so the less it supports a rival, the more the edges must.
_WORRYING_ODDS, _DECISIVE_ODDS, _SURPRISING_ODDS, _OVERWHELMING_ODDS = 1.75, 2.5, 3.5, 5.0
_SETTLED = {1: [0.004], 2: [0.004, 0.004]}  # by the number of cameras: for each further pass, a share of the radius


@dataclass(frozen=True, eq=False)
class Hypothesis:
    solution: Solution  # from keypoints
    refinement: Refinement
    last_start: Pose  # where the last pass of refinement began

    @classmethod
    def of_edges(cls, refinement: Refinement) -> Self:
        """One that owes nothing to keypoints."""
        pose = refinement.camera_from_target
        fit = Fit(pose, np.zeros((6, 6)), np.zeros(0))
        return cls(Solution(fit, NO_PRIOR, np.zeros(0, int), np.ones(1)), refinement, pose)

    @property
    def pose(self) -> Pose:
        return self.refinement.camera_from_target


@dataclass(frozen=True, eq=False)
class Decision:
    """
    Attributes:
        support: The keypoints' for the winner, and for the rivals that the edges ruled out.
        contested: The edges and the keypoints prefer different poses.
        is_locked: A thorough search found no pose near the winner that the images show nearly as well.
    """

    winner: Hypothesis
    support: float
    contested: bool
    is_locked: bool = False


class Arbiter:
    def __init__(self, target: Target, refiner: Refiner, sharpener: Sharpener, flips: Sequence[Flip]) -> None:
        self._target, self._refiner, self._sharpener, self._flips = target, refiner, sharpener, flips
        self._twins = [flip for flip in flips if flip.is_exact]

    def decide(self, found: Acquisition, views: Sequence[View]) -> Decision:
        """Refine the keypoints' pose and its rivals in the views that `found` used, and keep the one that shows."""
        best, supported = self._refine(found.solution, views), self.supported_rivals(found)
        # A frame from one camera has less time than a rig's pair, and spends it on rivals first.
        if len(views) > 1 or not supported:
            best = self._settle(best, views)
        tried, explained, contested = [best], found.solution.support, False
        for solution in [*supported, *self._likest_flip(found, best.pose)]:
            start = solution.fit.camera_from_target
            if are_twins(best.pose, start, self._twins) or not all(self._differ(start, each.pose) for each in tried):
                continue
            rival = self._refine(solution, views)
            tried.append(rival)
            odds = edge_odds(rival.refinement, best.refinement, self._target.mesh)
            is_supported = solution.support >= _MIN_RIVAL_SUPPORT
            if is_supported and max(odds, 1 / odds) >= _DECISIVE_ODDS:
                explained += solution.support
            if odds >= (_DECISIVE_ODDS if is_supported else _OVERWHELMING_ODDS):
                best, contested = self._settle(rival, views), not is_supported
            elif odds >= (_WORRYING_ODDS if solution.support >= _MIN_DOUBT else _SURPRISING_ODDS):
                contested = True
        return Decision(self._sharpen(best, views), min(explained, 1.0), contested)

    def supported_rivals(self, found: Acquisition) -> list[Solution]:
        """Other poses that some of the keypoints support, fitted to those."""
        if found.solution.support >= 1 - _MIN_RIVAL_SUPPORT / 2:
            return []
        pose, sightings, target = found.pose, found.sightings, self._target
        others = [*(pose @ flip.target_from_flipped for flip in self._flips), *found.proposals]
        rated = [(support(each, sightings, target), each) for each in others if self._differ(each, pose)]
        likeliest = sorted(rated, key=lambda entry: -entry[0])[:_MAX_SUPPORTED_RIVALS]
        solved = (solve([each], sightings, target) for share, each in likeliest if share >= _MIN_RIVAL_SUPPORT)
        return [solution for solution in solved if solution is not None]

    def _likest_flip(self, found: Acquisition, pose: Pose) -> list[Solution]:
        """The flip that looks most like a pose. With one camera, only if the network gives it some slight chance."""
        if not self._flips or self._flips[0].likeness < _MIN_LIKENESS:
            return []
        turn, own = self._flips[0].target_from_flipped, found.solution
        doubt = support_instead(pose @ turn, pose, found.sightings, self._target)
        if (len(found.eyes) == 1 and doubt < _MIN_DOUBT) or not is_in_front(pose @ turn, self._target):
            return []
        # Were this flip the truth, the network would have put each keypoint on its twin.
        renamed = own.constraints._replace(points_m=turn.inverse().apply(own.constraints.points_m))
        fit = replace(own.fit, camera_from_target=pose @ turn)
        return [replace(own, fit=fit, constraints=renamed, supports=np.array([doubt]))]

    def _differ(self, pose: Pose, other: Pose) -> bool:
        return self._target.nearest_equivalent(pose, other).angle_to_rad(other) > _DISTINCT_RAD

    def _refine(self, solution: Solution, views: Sequence[View]) -> Hypothesis:
        start = solution.fit.camera_from_target
        # A rival without support is a refined pose turned over, whose edges are all but in place.
        sigma_m = solution.keypoint_sigma_m if solution.support >= _MIN_RIVAL_SUPPORT else 0.0
        refinement = self._refiner.refine(start, views, solution.constraints, sigma_m)
        return Hypothesis(solution, refinement, start)

    def _sharpen(self, hypothesis: Hypothesis, views: Sequence[View]) -> Hypothesis:
        sharpened = self._sharpener.sharpen(hypothesis.refinement, views, hypothesis.solution.constraints)
        return replace(hypothesis, refinement=sharpened)

    def _settle(self, hypothesis: Hypothesis, views: Sequence[View]) -> Hypothesis:
        """A pose that moved far was matched to edges from the wrong place, so match them again."""
        mesh, solution = self._target.mesh, hypothesis.solution
        for settled in _SETTLED[len(views)]:
            start = hypothesis.pose
            moved_m = (start.apply(mesh.hull_m) - hypothesis.last_start.apply(mesh.hull_m))[:, :2]
            is_settled = (moved_m**2).sum(axis=1).mean() < (settled * mesh.radius_m) ** 2
            if is_settled or not is_in_front(start, self._target):
                break
            refinement = self._refiner.refine(start, views, solution.constraints, 0.0, hypothesis.refinement.outlines)
            hypothesis = Hypothesis(solution, refinement, start)
        return hypothesis
