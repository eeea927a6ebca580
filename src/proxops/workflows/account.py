"""A plain account of what a pose model can and cannot do."""

import math

import numpy as np

from proxops.formats.calibration import decode_camera
from proxops.geometry.camera import eyes
from proxops.geometry.twist import log_rotation
from proxops.perception.flips import find_flips
from proxops.perception.model import Model

_NEARLY_SYMMETRIC, _DEPENDABLE_SHARE = 0.9, 0.7


def describe_model(model: Model) -> list[str]:
    """Sentences on its range, its near-symmetries, and what its own check does and does not show."""
    manifest, target = model.manifest, model.target
    lines = [f"It gives the pose of one rigid {target.name} of {target.describe_size()}, and cannot see another size."]
    if manifest.range_m and manifest.camera:
        camera = eyes(decode_camera(manifest.camera))[0][0]
        field_deg = math.degrees(2 * math.atan(camera.width_px / 2 / camera.focal_px))
        near_m, far_m = manifest.range_m
        lines += [
            f"It finds it from {near_m:g} to {far_m:g} m through a {field_deg:.0f} deg lens; track can go nearer."
        ]
    for turn, likeness, _ in find_flips(target):
        if likeness >= _NEARLY_SYMMETRIC:
            rotvec = log_rotation(turn.rotation)
            axis = ", ".join(f"{each + 0:.2g}" for each in np.round(rotvec / max(rotvec, key=abs), 1))
            lines += [
                f"A turn of {math.degrees(np.linalg.norm(rotvec)):.0f} deg about ({axis}) leaves {likeness:.0%} of the "
                "shape in place. If nothing visible tells the two apart, declare that symmetry in a target.toml."
            ]
    if "refused_share" in manifest.checks:
        if (refused := manifest.checks["refused_share"]) > 1 - _DEPENDABLE_SHARE:
            lines += [f"It refused {refused:.0%} of its own check's frames; train --from this model to lower that."]
        lines += ["That check was on renders. Only evaluate, on labelled real images, shows how well the mesh fits."]
    return lines
