"""Turns that leave a target looking nearly the same. They are hypotheses to test, never equivalences."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from proxops.geometry.pose import Pose
from proxops.perception.fit import Constraints, fit_pose
from proxops.runtime.arrays import Array
from proxops.targets.mesh import Mesh
from proxops.targets.target import Target

_SURFACE_POINTS, _PROBES = 8000, 300
_NEAR, _SAME_VERTEX = 0.04, 0.01  # of the radius
_ALIGNING_STEPS = 4
_DISTINCT_RAD = math.radians(30)
_MIN_QUARTER_TURN_LIKENESS = 0.8


class Flip(NamedTuple):
    target_from_flipped: Pose
    likeness: float  # the share of the surface that the turn lays onto the surface
    is_exact: bool = False  # a symmetry that was not declared


def find_flips(target: Target) -> list[Flip]:
    """Half turns about the mesh's own and principal axes, and quarter turns that nearly fit, likest first.

    Those that the declared symmetry already covers are left out.
    """
    points_m, normals = _surface_points(target.mesh, _SURFACE_POINTS)
    tree, middle_m = KDTree(points_m), points_m.mean(axis=0)
    principal = np.linalg.eigh(np.cov(points_m.T))[1].T
    axes = [*np.eye(3), *(axis for axis in principal if np.abs(axis).max() < math.cos(math.radians(10)))]
    tried = []
    for axis in axes:
        for quarters in (2, 1, 3):
            rotation = Pose.from_rotvec(axis * quarters * math.pi / 2).rotation
            flip = _aligned(Pose(rotation, middle_m - rotation @ middle_m), tree, normals, _NEAR * target.mesh.radius_m)
            if quarters != 2 and flip.likeness < _MIN_QUARTER_TURN_LIKENESS:
                break
            tried.append(flip)
    kept: list[Flip] = []
    for flip in sorted(tried, key=lambda each: -each.likeness):
        turn, known = flip.target_from_flipped, [Pose.identity(), *(each.target_from_flipped for each in kept)]
        if all(target.nearest_equivalent(turn, other).angle_to_rad(other) > _DISTINCT_RAD for other in known):
            kept.append(flip)
    return _mark_exact(kept, target.mesh)


def are_twins(pose: Pose, other: Pose, flips: Sequence[Flip]) -> bool:
    """Whether one of these flips joins two poses."""
    return any((pose @ flip.target_from_flipped).angle_to_rad(other) < _DISTINCT_RAD for flip in flips)


def _mark_exact(flips: Sequence[Flip], mesh: Mesh) -> list[Flip]:
    """Likeness would overlook an antenna, so every vertex must meet another."""
    tree, within_m = KDTree(mesh.vertices_m), _SAME_VERTEX * mesh.radius_m
    turned_m = (flip.target_from_flipped.apply(mesh.vertices_m) for flip in flips)
    gaps_m = (tree.query(each, distance_upper_bound=within_m)[0] for each in turned_m)
    return [flip._replace(is_exact=bool(np.isfinite(gap_m).all())) for flip, gap_m in zip(flips, gaps_m, strict=True)]


def _aligned(turn: Pose, tree: KDTree, normals: Array, near_m: float) -> Flip:
    """Lay a turn onto the symmetric part of the surface, whose middle and axes are not quite those of the whole."""
    probes_m = tree.data[:_PROBES]
    for _ in range(_ALIGNING_STEPS):
        _, nearest = tree.query(turn.apply(probes_m), eps=0.5)
        planes = np.column_stack([normals[nearest], -(normals[nearest] * tree.data[nearest]).sum(axis=1)])
        on_surface = Constraints(probes_m, planes * (4 / near_m), np.ones(_PROBES), np.zeros(_PROBES))
        turn = fit_pose(turn, on_surface, probes_m.mean(axis=0)).camera_from_target
    gaps_m, _ = tree.query(turn.apply(tree.data[: 3 * _PROBES]), distance_upper_bound=near_m)
    return Flip(turn, float(np.isfinite(gaps_m).mean()))


def _surface_points(mesh: Mesh, count: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    faces = rng.choice(len(mesh.faces), count, p=mesh.face_areas_m2 / mesh.face_areas_m2.sum())
    points_m = np.einsum("nc,nca->na", rng.dirichlet(np.ones(3), count), mesh.vertices_m[mesh.faces[faces]])
    return points_m, mesh.face_normals[faces]
