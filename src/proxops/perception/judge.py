"""From a decided pose to a fix: the last fit, the covariance, the checks and the verdict."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from proxops.formats.results import CAMERA_NAMES, Fix
from proxops.geometry import boxes
from proxops.geometry.pose import Pose
from proxops.perception.adjust import adjust, mismatch
from proxops.perception.fit import Constraints, fit_pose
from proxops.perception.hypotheses import Decision, Hypothesis
from proxops.perception.inputs import View
from proxops.perception.proof import is_beyond_doubt, is_proved
from proxops.perception.refine import Refiner
from proxops.perception.solve import Solution, is_in_front
from proxops.perception.tolerances import Tolerances
from proxops.perception.uncertainty import mismatch_sigmas, pose_covariance
from proxops.perception.verdict import Evidence, StereoCheck, doubt
from proxops.targets.target import Target

_LEAST_CHECKED = {"alignment_px": 0.4, "mesh_percent": 0.2}  # two fits of an exact mesh differ by this much
_NEGLIGIBLE_SIGMAS = 0.3
_LOCKED_SPREAD = 0.008  # of the radius: how far one image's edges are sought from a pose that needed no keypoints


class Judge:
    """`knows_paint` says that the mesh's markings are true to life."""

    def __init__(self, target: Target, refiner: Refiner, tolerances: Tolerances, knows_paint: bool) -> None:
        self._target, self._refiner, self._tolerances, self._knows_paint = target, refiner, tolerances, knows_paint

    def fix(
        self, decision: Decision, presence: float, stereo: StereoCheck, used: Mapping[int, View], views: Sequence[View]
    ) -> Fix:
        mesh = self._target.mesh
        adjusted = adjust(decision.winner, used, mesh, self._tolerances)
        pose = adjusted.camera_from_target
        if not is_in_front(pose, self._target):
            return Fix("no_target", "the mesh does not fit the image")

        cut_off, camera = self.cut_off(pose, used.values()), views[0].camera
        covariance = pose_covariance(decision, adjusted, stereo, mesh, camera.focal_px, cut_off, self._tolerances)
        evidence = Evidence(
            presence=presence,
            support=decision.support,
            contested=decision.contested,
            agreement=adjusted.agreement,
            cut_off=cut_off,
            correction_rad=pose.angle_to_rad(decision.winner.solution.fit.camera_from_target),
            attitude_sigma_rad=math.sqrt(np.trace(covariance[3:, 3:])),
            stereo=stereo,
            lacks_paint=self._knows_paint and not (decision.is_locked or is_proved(decision.winner.refinement)),
        )
        reason = doubt(evidence)
        cameras = tuple(CAMERA_NAMES[eye] for eye in used) if len(views) > 1 else None
        notes = [reason]
        if cameras is not None and len(cameras) == 1 and not stereo.disputed:
            other = CAMERA_NAMES[1 - next(iter(used))]
            notes.append(f"from the {cameras[0]} camera alone: the {other} one is blinded, or cannot see the target")
        box_px = boxes.clip(self._target.box_px(camera, pose), camera.size_px)
        said = "; ".join(filter(None, notes)) or None
        ratio = stereo.scale if stereo.is_scale_wrong else None
        return Fix("uncertain" if reason else "ok", said, box_px, pose, covariance, cameras=cameras, size_ratio=ratio)

    def cross_check(self, winner: Hypothesis, views: Mapping[int, View]) -> StereoCheck:
        """Whether the rig's calibration joins what the two images show."""
        if len(views) == 1:
            return StereoCheck()
        # Matches that were sought together understate a mismatch, so they can only show that there is none.
        if is_beyond_doubt(winner.refinement):
            joint = self._compare(winner.solution, winner.refinement.matches, views)
            if max(joint.scale_sigmas, joint.epipolar_sigmas) < _NEGLIGIBLE_SIGMAS:
                return joint
        matches = self._match_apart(winner, views)
        return StereoCheck(disputed=True) if matches is None else self._compare(winner.solution, matches, views)

    def _compare(self, solution: Solution, matches: Sequence[Constraints], views: Mapping[int, View]) -> StereoCheck:
        mesh = self._target.mesh
        least = {name: max(getattr(self._tolerances, name), value) for name, value in _LEAST_CHECKED.items()}
        tolerances = self._tolerances.model_copy(update=least)
        slide = mismatch(solution, matches, views, mesh, tolerances)
        scale = 1 / (1 - slide.values[0]) if slide.values[0] < 0.95 else None
        return StereoCheck(False, scale, *mismatch_sigmas(slide, mesh, tolerances))

    def cut_off(self, left_from_target: Pose, views: Iterable[View]) -> float:
        """The share of the target's box that lies outside the image which holds the most of it."""
        shares = []
        for view in views:
            whole_px = self._target.box_px(view.camera, view.camera_from_left @ left_from_target)
            shares.append(boxes.area(boxes.clip(whole_px, view.camera.size_px)) / max(boxes.area(whole_px), 1e-9))
        return 1 - max(shares)

    def _match_apart(self, winner: Hypothesis, views: Mapping[int, View]) -> Sequence[Constraints] | None:
        """The edges in each image, from fitting the mesh to it alone; None if that fails."""
        solution, mesh, matches = winner.solution, self._target.mesh, list[Constraints]()
        spread_m = solution.keypoint_sigma_m if len(solution.eyes) else _LOCKED_SPREAD * mesh.radius_m
        for eye, view in views.items():
            own = Constraints(*(column[solution.eyes == eye] for column in solution.constraints))
            start = fit_pose(solution.fit.camera_from_target, own, mesh.centre_m).camera_from_target
            if not is_in_front(view.camera_from_left @ start, self._target):
                return None
            matches += self._refiner.refine(start, [view], own, spread_m).matches
        return matches
