"""Path-trace labelled stereo pairs from a GLB file, for `proxops evaluate`. It shares no code with proxops.

Run it with the packages of requirements-render.txt, trimesh and Pillow. The same command resumes.

    proxops targets export derelict derelict.glb
    peer/bin/python benchmarks/mitsuba_pairs.py derelict.glb traced
    proxops evaluate traced --model derelict
"""

import argparse
import json
import math
import os
from pathlib import Path

os.environ.setdefault("DRJIT_LIBLLVM_PATH", "libLLVM-19.so")  # Mitsuba's kernels abort in older ones

import mitsuba as mi
import numpy as np
import trimesh
from PIL import Image

SEED, FIELD_DEG, MAX_PHASE_DEG = 5005, 60.0, 110.0
SUNLIGHT, SKYLIGHT, NOISE = 1.2 * math.pi, 0.03, 0.01


def load_shapes(path):
    shapes = {}
    for number, piece in enumerate(trimesh.load_scene(path).dump()):
        material = piece.visual.material
        colour = {"type": "rgb", "value": (material.baseColorFactor[:3] / 255).tolist()}
        if material.baseColorTexture is not None:
            colour = {"type": "bitmap", "bitmap": mi.Bitmap(np.array(material.baseColorTexture.convert("RGB")))}
        surface = {"base_color": colour, "roughness": material.roughnessFactor, "metallic": material.metallicFactor}
        fields = {"positions": piece.vertices}
        if colour["type"] == "bitmap":
            fields["texcoords"] = piece.visual.uv * (1, -1) + (0, 1)
        fields = {name: mi.TensorXf(np.array(values, np.float32, order="C")) for name, values in fields.items()}
        shape = mi.Mesh(f"part{number}", mi.TensorXu(np.array(piece.faces, np.uint32)), **fields, face_normals=True)
        shape.set_bsdf(mi.load_dict({"type": "twosided", "bsdf": {"type": "principled"} | surface}))
        shapes[f"part{number}"] = shape
    return shapes


def draw_view(rng, range_m, baseline_m):
    """A uniform attitude near the rig's centre line, and a direction to the sun, in the left camera's frame."""
    quaternion = trimesh.transformations.unit_vector(rng.normal(size=4))
    position_m = np.array([baseline_m / 2, 0, rng.uniform(*range_m)])
    position_m[:2] += rng.uniform(-0.05, 0.05, 2) * position_m[2]
    cos, turn = rng.uniform(math.cos(math.radians(MAX_PHASE_DEG)), 1), rng.uniform(0, 2 * math.pi)
    sin = math.sqrt(1 - cos**2)
    return quaternion, position_m, np.array([sin * math.cos(turn), sin * math.sin(turn), -cos])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mesh", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--range", type=float, nargs=2, default=(25.0, 45.0))
    parser.add_argument("--baseline", type=float, default=2.0)
    parser.add_argument("--side", type=int, default=1024)
    parser.add_argument("--samples", type=int, default=16, help="paths a pixel")
    parser.add_argument("--variant", default="llvm_ad_rgb")
    arguments = parser.parse_args()
    side, out = arguments.side, arguments.out

    mi.set_variant(arguments.variant)
    film = {"type": "hdrfilm", "width": side, "height": side, "pixel_format": "luminance"}
    scene = mi.load_dict(
        {
            "type": "scene",
            "integrator": {"type": "path", "max_depth": 4, "hide_emitters": True},
            "eye": {"type": "perspective", "fov": FIELD_DEG, "film": film, "sampler": {"type": "multijitter"}},
            "sun": {"type": "directional", "irradiance": {"type": "rgb", "value": SUNLIGHT}},
            "sky": {"type": "constant", "radiance": {"type": "rgb", "value": SKYLIGHT}},
        }
        | load_shapes(arguments.mesh)
    )
    settings, labels = mi.traverse(scene), []
    for number in range(arguments.count):
        rng, name = np.random.default_rng([SEED, number]), f"img{number:06d}.png"
        quaternion, position_m, to_sun = draw_view(rng, arguments.range, arguments.baseline)
        labels.append(
            {"filename": name, "q_vbs2tango_true": quaternion.tolist(), "r_Vo2To_vbs_true": position_m.tolist()}
        )
        for folder, shift_m in (("images", 0.0), ("images_right", arguments.baseline)):
            path = out / folder / name
            if path.exists():
                continue
            camera_from_mesh = trimesh.transformations.quaternion_matrix(quaternion)
            camera_from_mesh[:3, 3] = position_m - (shift_m, 0, 0)
            # Mitsuba's camera has x to the left and y up.
            settings["eye.to_world"] = mi.Transform4f(
                (np.linalg.inv(camera_from_mesh) @ np.diag([-1, -1, 1, 1])).tolist()
            )
            shining = trimesh.geometry.align_vectors([0, 0, 1], -to_sun @ camera_from_mesh[:3, :3])
            settings["sun.to_world"] = mi.Transform4f(shining.tolist())
            settings.update()
            light = np.array(mi.render(scene, spp=arguments.samples, seed=number))[..., 0]
            light += np.random.default_rng([SEED, number, *folder.encode()]).normal(2 * NOISE, NOISE, light.shape)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray((255 * light.clip(0, 1)).round().astype(np.uint8)).save(out / "partial", "PNG")
            (out / "partial").replace(path)

    focal_px, centre_px = side / 2 / math.tan(math.radians(FIELD_DEG / 2)), (side - 1) / 2
    matrix = [[focal_px, 0, centre_px], [0, focal_px, centre_px], [0, 0, 1]]
    camera = {"Nu": side, "Nv": side, "cameraMatrix": matrix, "distCoeffs": [0.0] * 5}
    right = camera | {"R": np.eye(3).tolist(), "T": [-arguments.baseline, 0, 0]}
    (out / "camera.json").write_text(json.dumps(camera | {"right": right}))
    (out / "labels.json").write_text(json.dumps(labels))


if __name__ == "__main__":
    main()
