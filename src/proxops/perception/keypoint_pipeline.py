"""Our method: find keypoints in each image, solve, refine, test rivals, judge."""

import math
from collections.abc import Sequence
from dataclasses import replace

from proxops.formats.results import Fix
from proxops.perception.flips import find_flips
from proxops.perception.hypotheses import Arbiter, Decision, Hypothesis
from proxops.perception.inputs import View
from proxops.perception.judge import Judge
from proxops.perception.marking_fit import Sharpener
from proxops.perception.model import Model
from proxops.perception.proof import is_beyond_doubt, is_borne_out, is_proved
from proxops.perception.refine import Refinement, Refiner
from proxops.perception.review import Review, Reviewer
from proxops.perception.search import Finding, Searcher
from proxops.perception.tolerances import Tolerances
from proxops.perception.verdict import StereoCheck
from proxops.targets.mesh import Mesh

# Edges are matched within half the mesh's tolerance, since few of them stray straight across the line of sight; but
# never more strictly than this, since blur merges neighbouring edges even in an exact render.
_LEAST_MATCHING_PERCENT = 0.15
_REVIEWED_PRESENCE, _VOUCHING_SUPPORT, _MOST_UNEXPLAINED_RAD = 0.5, 0.9, math.radians(5)
_REVIEWED_CUT_OFF, _REVIEWED_SIGMA_RAD, _MIRROR_GAIN = 0.3, math.radians(4), 1.2
_REVIEWED_CORRECTION_RAD = math.radians(2)


def matching_sigma_m(mesh: Mesh, tolerances: Tolerances) -> float:
    return max(tolerances.mesh_percent / 2, _LEAST_MATCHING_PERCENT) / 100 * 2 * mesh.radius_m


def _is_suspect(finding: Finding, refined: Refinement, is_tracked: bool) -> bool:
    """Whether the keypoints may have been too far off to lead to the right edges."""
    correction_rad = refined.camera_from_target.angle_to_rad(finding.acquisition.pose)
    is_far = correction_rad > _REVIEWED_CORRECTION_RAD and not is_tracked
    return (finding.is_unconfirmed or is_far) and not is_proved(refined)


def _is_decided(review: Review, first: Fix) -> bool:
    """Whether flips are ruled out. It takes nearly every marking to turn over a fix that had passed."""
    if first.status != "ok":
        return review.is_unflipped
    return not review.is_turned_over or (review.is_unflipped and is_beyond_doubt(review.best.refinement))


class KeypointPipeline:
    def __init__(self, model: Model, tolerances: Tolerances, threads: int) -> None:
        target, matching_m = model.target, matching_sigma_m(model.target.mesh, tolerances)
        refiner, flips = Refiner(target.mesh, matching_m), find_flips(target)
        self._searcher, sharpener = Searcher(model, threads), Sharpener(target.mesh, matching_m)
        is_repainted = model.manifest.training.get("look", {}).get("repaint_share") != 0
        self._knows_paint = sharpener.has_markings and not is_repainted
        self._arbiter = Arbiter(target, refiner, sharpener, flips)
        self._reviewer = Reviewer(target, refiner, sharpener, flips)
        self._judge = Judge(target, refiner, tolerances, self._knows_paint)

    def __call__(self, views: Sequence[View], patient: bool = True, is_tracked: bool = False) -> Fix:
        """Unless `patient`, a doubtful frame stays doubtful. One that passed is reviewed as usual.

        A tracker has a deadline and other frames to check against, so a large correction alone gets it no review.
        """
        finding = self._searcher.find(views)
        if finding is None:
            return Fix("no_target", "nothing in the frame looks like the target")
        found = finding.acquisition
        used = {eye: views[eye] for eye in found.eyes}
        decision = self._arbiter.decide(found, list(used.values()))
        refined = decision.winner.refinement
        stereo = (
            StereoCheck(True, finding.scale) if finding.disputed else self._judge.cross_check(decision.winner, used)
        )
        fix = self._judge.fix(decision, found.presence, stereo, used, views)
        is_suspect = _is_suspect(finding, refined, is_tracked)
        is_passed = fix.status == "ok"
        if (is_passed and is_suspect) or (
            (patient or is_passed) and self._deserves_review(fix, finding, refined, views)
        ):
            fix = self._review(fix, finding, refined, views, thorough=is_suspect or not is_passed)
            if fix.status == "ok" and self._is_mirrored(fix, views[found.eyes[0]]):
                fix = replace(
                    fix, status="uncertain", reason="the image seems to be mirrored; check the camera's driver"
                )
        return fix if fix.camera_from_target is None else replace(fix, score=found.score)

    def _deserves_review(self, fix: Fix, finding: Finding, refined: Refinement, views: Sequence[View]) -> bool:
        found = finding.acquisition
        if fix.status != "ok":
            return found.presence >= _REVIEWED_PRESENCE and finding.scale is None
        # Where the paint is known to be true, markings that are out of place cast doubt even on a pose that passed.
        is_vouched = is_proved(refined) and found.solution.support >= _VOUCHING_SUPPORT
        if self._knows_paint and not (is_vouched or is_beyond_doubt(refined)):
            return True
        if not is_proved(refined) and self._judge.cut_off(refined.camera_from_target, views) > _REVIEWED_CUT_OFF:
            return True
        if fix.covariance is not None and fix.covariance[3:, 3:].trace() > _REVIEWED_SIGMA_RAD**2:
            return True
        # The network may have missed the target in an image that shows it.
        return len(found.eyes) < len(views) and self._reviewer.shows(refined.camera_from_target, views)

    def _is_mirrored(self, fix: Fix, view: View) -> bool:
        """Most of a spacecraft looks the same in a mirror, so a search can lock onto an image that a driver flipped."""
        mirrored = view.mirrored()
        finding = self._searcher.find([mirrored])
        if finding is None or fix.camera_from_target is None:
            return False
        theirs = self._reviewer.nats(self._arbiter.decide(finding.acquisition, [mirrored]).winner.pose, mirrored)
        return theirs > _MIRROR_GAIN * self._reviewer.nats(fix.camera_from_target, view)

    def _review(self, first: Fix, finding: Finding, refined: Refinement, views: Sequence[View], thorough: bool) -> Fix:
        """The fix that a thorough search gives, if that is conclusive; otherwise the first."""
        found, solutions = finding.acquisition, []
        is_unconfirmed = finding.is_unconfirmed and not is_proved(refined)
        if thorough and not is_proved(refined):
            found = self._searcher.acquirer.look_again(found, views)
            solutions = [found.solution, *self._arbiter.supported_rivals(found)]
        choices = [dict(enumerate(views))]
        if len(found.eyes) < len(views) and not finding.disputed:
            choices.append({eye: views[eye] for eye in found.eyes})
        for used in choices:
            review = self._reviewer.review(refined.camera_from_target, list(used.values()), solutions, found.sightings)
            if review is None or not review.is_locked:
                continue
            # A wrong pose can measure a wrong scale, but only the markings in both images can gainsay it.
            if first.size_ratio is None or (len(used) > 1 and is_beyond_doubt(review.best.refinement)):
                # The keypoints have led here, and have no more to say.
                winner = Hypothesis.of_edges(review.best.refinement)
                is_decided = _is_decided(review, first) and (review.is_unflipped or not is_unconfirmed)
                decision = Decision(winner, 1.0, contested=not is_decided, is_locked=True)
                presence = 1.0 if is_borne_out(winner.refinement) else found.presence
                return self._judge.fix(decision, presence, self._judge.cross_check(winner, used), used, views)
        if first.status == "ok" and review is not None and review.moved_rad > _MOST_UNEXPLAINED_RAD:
            return replace(first, status="uncertain", reason="the edges fit another pose as well as this one")
        if first.status == "ok" and is_unconfirmed:
            return replace(
                first, status="uncertain", reason="both cameras see the target, but only one shows this pose"
            )
        return first
