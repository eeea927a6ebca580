"""The front door to every pose method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from proxops.formats.calibration import load_camera
from proxops.formats.images import to_grey
from proxops.formats.results import Fix
from proxops.geometry.camera import Camera, Rig, eyes
from proxops.perception.inputs import Pyramid, View
from proxops.perception.keypoint_pipeline import KeypointPipeline
from proxops.perception.masks import Mask
from proxops.perception.model import Model, load_model
from proxops.perception.regression import REGRESSION_METHODS, Regression
from proxops.perception.tolerances import Tolerances
from proxops.runtime.arrays import Array
from proxops.runtime.errors import CalibrationError


class PoseEstimator:
    """Estimates a target's pose in single frames. It keeps no state between them, so threads may share one.

    Args:
        tolerances: How far the real target and cameras may be from the mesh and the calibration; by default, the
            model's own.
        mask, right_mask: Images that are white where something else is always in view, such as a gripper.
    """

    def __init__(
        self,
        model: str | Path | Model,
        camera: Camera | Rig | str | Path,
        *,
        threads: int = 1,
        tolerances: Tolerances | None = None,
        mask: Array | None = None,
        right_mask: Array | None = None,
    ) -> None:
        self.model, self.threads = load_model(model), threads
        self.model.require("pose")
        self.optics = camera if isinstance(camera, Camera | Rig) else load_camera(camera)
        self.target, self.camera = self.model.target, eyes(self.optics)[0][0]
        self.tolerances = tolerances or self.model.tolerances
        self.model.require_camera(self.camera)
        self.masks = masks_of(self.optics, mask, right_mask)
        self._method: Callable[[Sequence[View]], Fix]
        if self.model.manifest.method in REGRESSION_METHODS:
            self._method = Regression(self.model, self.optics, threads)
        else:
            self._method = KeypointPipeline(self.model, self.tolerances, threads)

    def estimate(self, image: Array, right: Array | None = None) -> Fix:
        """The fix for a grey or RGB array, and for a rig's `right` image if there is one.

        Raises:
            ImageError: If an array is not an image of the calibration's size.
        """
        views = views_of(self.optics, [image] if right is None else [image, right], self.masks)
        return self.estimate_views(list(views.values()))

    def estimate_views(self, views: Sequence[View], patient: bool = True, is_tracked: bool = False) -> Fix:
        method = self._method
        return method(views, patient, is_tracked) if isinstance(method, KeypointPipeline) else method(views)

    def require_rig(self) -> None:
        require_rig(self.optics)


def require_rig(optics: Camera | Rig) -> None:
    if not isinstance(optics, Rig):
        raise CalibrationError("there is a right image, but the calibration has one camera; give a rig's.")


def masks_of(optics: Camera | Rig, left: Array | None, right: Array | None) -> dict[int, Mask]:
    if right is not None:
        require_rig(optics)
    given = zip((left, right), eyes(optics), strict=False)
    return {eye: Mask(image, camera) for eye, (image, (camera, _)) in enumerate(given) if image is not None}


def views_of(optics: Camera | Rig, images: Sequence[Array | None], masks: Mapping[int, Mask]) -> dict[int, View]:
    """A view for each image that is there, by its place in the rig."""
    if len(images) > 1:
        require_rig(optics)
    views = {}
    for eye, ((camera, offset), image) in enumerate(zip(eyes(optics), images, strict=False)):
        if image is None and len(images) > 1:
            continue
        view = views[eye] = View(camera, offset, Pyramid(to_grey(np.asarray(image), bayer=camera.bayer)))
        camera.require_size(view.pyramid.size_px, ("the image", "the right image")[eye])
        if mask := masks.get(eye):
            views[eye] = replace(view, pyramid=Pyramid(mask.blacken(view.pyramid.shrunk(1)[0])), mask=mask)
    return views
