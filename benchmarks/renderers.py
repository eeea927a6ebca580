"""One scene in four renderers: a grey mesh of unit radius, a pinhole camera, and a sun that casts shadows.

Each renderer is set up once, and returns a function from a `View` to an RGB image.
"""

import math
import os
from dataclasses import replace
from typing import NamedTuple

os.environ.update(PYOPENGL_PLATFORM="egl", MUJOCO_GL="egl", EGL_PLATFORM="surfaceless", LIBGL_ALWAYS_SOFTWARE="1")
os.environ.update(LP_NUM_THREADS="0")  # threads would only add CPU time
os.environ.setdefault("DRJIT_LIBLLVM_PATH", "libLLVM-19.so")  # Mitsuba's kernels abort in older ones

import cv2
import numpy as np
import trimesh

import proxops
from proxops.geometry.pose import Pose, rotation_towards
from proxops.runtime.arrays import unit
from proxops.sim.body import Body
from proxops.sim.lights import Light, shadow_map_px
from proxops.sim.render import gather_light
from proxops.sim.scene import Scene
from proxops.sim.sensor import Sensor
from proxops.targets.mesh import Material, join, make_part, split

RANGE, ALBEDO, SAMPLES = 4.0, 0.8, 4
GL_FROM_CV = np.diag([1.0, -1.0, -1.0])


class View(NamedTuple):
    camera_from_mesh: Pose
    to_sun: np.ndarray  # in the mesh's axes


def load_mesh(path, subdivisions=0):
    """Untextured, centred and of unit radius."""
    mesh, grey, parts = proxops.load_target(path).mesh, Material(colour=(ALBEDO,) * 3), []
    for part in split(mesh):
        vertices, faces = (part.vertices_m - mesh.centre_m) / mesh.radius_m, part.faces
        for _ in range(subdivisions):
            vertices, faces = trimesh.remesh.subdivide(vertices, faces)
        parts.append(make_part(vertices, faces, grey))
    return join(parts)


def make_camera(width, height):
    """The mesh's bounding sphere just fits."""
    return proxops.Camera.centred(width, height, height / 2 * math.sqrt(RANGE**2 - 1))


def make_views(count):
    rng = np.random.default_rng(7)
    poses = [Pose.from_wxyz(rng.normal(size=4), (0, 0, RANGE)) for _ in range(count)]
    return [View(pose, unit(np.array([0.8, -0.6, -0.7])) @ pose.rotation) for pose in poses]


def gl_pose(view):
    """`mesh_from_camera` as a 4 x 4 matrix, for a camera that looks along -z with y up."""
    mesh_from_camera, matrix = view.camera_from_mesh.inverse(), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = mesh_from_camera.rotation @ GL_FROM_CV, mesh_from_camera.position_m
    return matrix


def vertical_field_rad(camera):
    return 2 * math.atan(camera.height_px / 2 / camera.focal_px)


def make_scene(body, view, shadows=True):
    sun = Light(view.camera_from_mesh.rotation @ view.to_sun, 1.0, shadows=shadows)
    shifts = np.zeros((len(body.surfaces), 3))
    return Scene(body, view.camera_from_mesh, body.surfaces, shifts, [sun], np.array([0, 0, 0, 0.1]), None, Sensor())


def open_proxops(mesh, camera):
    """Without the sensor model, which the others do not have."""
    cv2.setNumThreads(1)
    body = Body(replace(mesh))

    def draw(view):
        light = gather_light(make_scene(body, view), camera, samples=SAMPLES, colour=True)
        return cv2.convertScaleAbs(light, alpha=255)

    return draw


def open_pyrender(mesh, camera):
    np.infty = np.inf  # noqa: NPY201  (pyrender predates NumPy 2)
    import pyrender
    from OpenGL import GL

    pyrender.light.SHADOW_TEX_SZ = pyrender.renderer.SHADOW_TEX_SZ = shadow_map_px(1.0, RANGE, camera)
    scene = pyrender.Scene(bg_color=(0, 0, 0), ambient_light=(0.1,) * 3)
    material = pyrender.MetallicRoughnessMaterial(
        baseColorFactor=(ALBEDO,) * 3 + (1,), metallicFactor=0, doubleSided=True
    )
    scene.add(pyrender.Mesh.from_trimesh(trimesh.Trimesh(mesh.vertices_m, mesh.faces, process=False), material))
    eye = scene.add(pyrender.PerspectiveCamera(vertical_field_rad(camera), RANGE - 1.1, RANGE + 1.1))
    sun = scene.add(pyrender.DirectionalLight(intensity=2.0))
    renderer = pyrender.OffscreenRenderer(*camera.size_px)  # always 4 samples a pixel

    def read_colour_only(*_):
        """pyrender would also fetch and convert the depth buffer, which the others are not asked for."""
        inner, whole = renderer._renderer, (0, 0, *camera.size_px)
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, inner._main_fb_ms)
        GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, inner._main_fb)
        GL.glBlitFramebuffer(*whole, *whole, GL.GL_COLOR_BUFFER_BIT, GL.GL_NEAREST)
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, inner._main_fb)
        pixels = np.frombuffer(GL.glReadPixels(*whole, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE), np.uint8)
        return pixels.reshape(camera.height_px, camera.width_px, 4)[::-1, :, :3]

    renderer._renderer._read_main_framebuffer = read_colour_only

    def draw(view):
        sun_pose = np.eye(4)
        sun_pose[:3, :3] = rotation_towards(view.to_sun)
        scene.set_pose(eye, gl_pose(view))
        scene.set_pose(sun, sun_pose)
        return renderer.render(scene, pyrender.RenderFlags.SHADOWS_DIRECTIONAL)

    return draw


def open_mujoco(mesh, camera):
    import mujoco

    spec = mujoco.MjSpec()
    shell = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    spec.add_mesh(name="mesh", uservert=mesh.vertices_m.ravel(), userface=mesh.faces.ravel(), inertia=shell)
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh", contype=0, conaffinity=0, rgba=(ALBEDO,) * 3 + (1,)
    )
    spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, castshadow=True, ambient=(0.1,) * 3)
    spec.worldbody.add_camera(fovy=math.degrees(vertical_field_rad(camera)))
    spec.visual.global_.offwidth, spec.visual.global_.offheight = camera.size_px
    spec.visual.quality.offsamples, spec.visual.quality.shadowsize = SAMPLES, shadow_map_px(1.0, RANGE, camera)
    spec.visual.headlight.active, spec.visual.map.zfar, spec.stat.extent = False, 10, 1.05
    model = spec.compile()
    data, renderer = mujoco.MjData(model), mujoco.Renderer(model, camera.height_px, camera.width_px, max_geom=4)
    mujoco.mj_forward(model, data)

    def draw(view):
        matrix = gl_pose(view)
        data.cam_xpos[0], data.cam_xmat[0] = matrix[:3, 3], matrix[:3, :3].ravel()
        data.light_xpos[0], data.light_xdir[0] = 2 * view.to_sun, -view.to_sun
        renderer.update_scene(data, 0)
        return renderer.render()

    return draw


def open_mitsuba(mesh, camera, variant="llvm_ad_rgb", spp=16, sampler="independent"):
    """Direct light only, with one shadow ray a sample and flat faces: the least that it can do. Images are RGBA."""
    import drjit
    import mitsuba as mi

    mi.set_variant(variant)
    drjit.set_thread_count(1)
    matt = {"type": "diffuse", "reflectance": {"type": "rgb", "value": ALBEDO}}
    faces, positions = mesh.faces.astype(np.uint32, "C"), mesh.vertices_m.astype(np.float32, "C")
    shape = mi.Mesh("mesh", mi.TensorXu(faces), mi.TensorXf(positions), face_normals=True)
    shape.set_bsdf(mi.load_dict({"type": "twosided", "bsdf": matt}))
    film = {"type": "hdrfilm", "width": camera.width_px, "height": camera.height_px, "pixel_format": "rgba"}
    lens = {"type": "perspective", "fov": math.degrees(vertical_field_rad(camera)), "fov_axis": "y"}
    scene = mi.load_dict(
        {
            "type": "scene",
            "integrator": {"type": "direct", "emitter_samples": 1, "bsdf_samples": 0},
            "eye": lens | {"film": film | {"rfilter": {"type": "box"}}, "sampler": {"type": sampler}},
            "sun": {"type": "directional", "irradiance": {"type": "rgb", "value": math.pi}},
            "mesh": shape,
        },
        parallel=False,
    )
    settings = mi.traverse(scene)

    def draw(view):
        sun_pose = np.eye(4)
        sun_pose[:3, :3] = rotation_towards(-view.to_sun)
        settings["eye.to_world"] = mi.Transform4f((gl_pose(view) @ np.diag([-1, 1, -1, 1])).tolist())
        settings["sun.to_world"] = mi.Transform4f(sun_pose.tolist())
        settings.update()
        return np.array(mi.render(scene, spp=spp))

    return draw
