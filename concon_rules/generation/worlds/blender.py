"""CLEVR's scene, built in code and rendered with Blender's `bpy`."""

import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from concon_rules.generation.worlds.layouts import SceneJson
from concon_rules.generation.worlds.solids import MAX_OBJECTS
from concon_rules.perception.world import ALBEDO, CLEVR_WORLD, HALF_EXTENT
from concon_rules.perception.world.camera import SIDE
from concon_rules.scenes.vocabulary import MATERIALS, SHAPES
from concon_rules.support.errors import ConconError


class _Lamp(NamedTuple):
    position: tuple[float, float, float]
    side: float
    watts: float
    colour: tuple[float, float, float]


class _Sheen(NamedTuple):
    """A rough reflection that is mixed into a material."""

    roughness: float
    share: float


_LAMPS = (
    _Lamp(position=(6.45, -2.91, 4.26), side=0.5, watts=78.5, colour=(1, 0.93, 0.82)),  # key
    _Lamp(position=(-4.67, -4.01, 3.01), side=0.5, watts=23.6, colour=(0.76, 0.82, 1)),  # fill
    _Lamp(position=(-1.17, 2.65, 5.82), side=1.0, watts=39.3, colour=(1, 1, 1)),  # back
)
_SUN_POSITION, _SUN_STRENGTH = (11.7, -6.6, 25.8), 0.45
_SUN_ANGLE = 0.2  # radians across, which softens shadows
_SENSOR_WIDTH = 32  # millimetres. Only its ratio to the lens matters, which the camera's focal length gives

_SAMPLES, _MOST_BOUNCES = 8, 6  # few, since the image is denoised
_GLOSSY_BLUR = 2.0  # against bright specks

# The floor's profile, in distances from the origin away from the camera, and in heights.
_FLOOR_FRONT, _FLOOR_HALF_WIDTH = -30.0, 40
_CURVE_START, _CURVE_RADIUS, _CURVE_SEGMENTS = 12, 8, 16
_CURVE_LEAD = 0.1  # a narrow strip before the curve keeps smooth shading from bending the floor
_BACKDROP_HEIGHT = 12.0

_METAL_ROUGHNESS = 0.1
_SHEENS = {"metal": _Sheen(roughness=0.45, share=0.4), "rubber": _Sheen(roughness=0.7, share=0.05)}
_SEGMENTS_AROUND = 48  # of a sphere or a cylinder
_BEVEL_WIDTHS = {"cube": 0.12, "cylinder": 0.07}  # in half-extents
_BEVEL_SEGMENTS = 4


@contextmanager
def _quiet() -> Iterator[None]:
    """Blender logs every tile straight to the process's standard output."""
    saved = os.dup(1)
    with Path(os.devnull).open("w") as sink:
        os.dup2(sink.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(saved, 1)
            os.close(saved)


class BlenderRenderer:
    """One Blender scene whose objects are moved, not rebuilt, between renders. Cycles uses every core."""

    def __init__(self) -> None:
        try:
            import bpy
        except ModuleNotFoundError as error:
            raise ConconError(
                f"Rendering needs Blender's bpy package ({error}). In a clone of this project, run "
                'pip install ".[render]". bpy 4.2 to 5.0 needs Python 3.11, and bpy 5.1 and later Python 3.13. '
                "Or pass --scenes-only, which needs no Blender."
            ) from error
        except ImportError as error:
            raise ConconError(
                f"Blender's bpy package is installed but cannot be loaded ({error}). Install the system library that "
                "it lacks; docs/studies.md lists them. Or pass --scenes-only, which needs no Blender."
            ) from error
        self._bpy = bpy
        with _quiet():
            bpy.ops.wm.read_factory_settings(use_empty=True)
        self._scene = bpy.context.scene
        self._configure()
        self._add_floor()
        self._camera = self._scene.camera = self._add(bpy.data.cameras.new("camera"))
        self._camera.data.lens = CLEVR_WORLD.camera.focal * _SENSOR_WIDTH / SIDE
        self._camera.data.sensor_width = _SENSOR_WIDTH
        self._lights = self._add_lights()
        self._materials = {material: self._object_material(material) for material in MATERIALS}
        self._meshes = {shape: self._mesh(shape) for shape in SHAPES}
        self._solids = [self._add(self._meshes["cube"]) for _ in range(MAX_OBJECTS)]

    def render(self, scene: SceneJson) -> Image.Image:
        self._camera.location = scene["camera"]
        _aim_at_origin(self._camera)
        for light, lamp, jitter in zip(self._lights, _LAMPS, scene["light_jitter"], strict=True):
            light.location = [axis + shift for axis, shift in zip(lamp.position, jitter, strict=True)]
        for number, solid in enumerate(self._solids):
            solid.hide_render = number >= len(scene["objects"])
        for solid, thing in zip(self._solids, scene["objects"], strict=False):
            solid.data = self._meshes[thing["shape"]]
            solid.material_slots[0].link = "OBJECT"
            solid.material_slots[0].material = self._materials[thing["material"]]
            solid.color = [*(channel / 255 for channel in ALBEDO[thing["color"]]), 1]
            solid.location, solid.scale = thing["3d_coords"], [HALF_EXTENT[thing["size"]]] * 3
            solid.rotation_euler = (0, 0, math.radians(thing["rotation"]))
        with tempfile.TemporaryDirectory() as folder, _quiet():
            self._scene.render.filepath = str(Path(folder) / "frame.png")
            self._bpy.ops.render.render(write_still=True)
            with Image.open(self._scene.render.filepath) as frame:
                return frame.convert("RGB")

    def _add(self, data: Any) -> Any:
        thing = self._bpy.data.objects.new(data.name, data)
        self._scene.collection.objects.link(thing)
        return thing

    def _configure(self) -> None:
        render, cycles = self._scene.render, self._scene.cycles
        render.engine, render.use_persistent_data, render.dither_intensity = "CYCLES", True, 0
        render.resolution_x = render.resolution_y = SIDE
        render.image_settings.compression = 0
        cycles.samples, cycles.max_bounces, cycles.blur_glossy = _SAMPLES, _MOST_BOUNCES, _GLOSSY_BLUR
        cycles.use_denoising, cycles.denoising_prefilter, cycles.denoising_quality = True, "FAST", "BALANCED"
        cycles.use_light_tree = False
        self._scene.view_settings.view_transform = "Standard"

    def _add_lights(self) -> list[Any]:
        sun = self._add(self._bpy.data.lights.new("sun", "SUN"))
        sun.location, sun.data.energy, sun.data.angle = _SUN_POSITION, _SUN_STRENGTH, _SUN_ANGLE
        _aim_at_origin(sun)
        lights = []
        for lamp in _LAMPS:
            light = self._add(self._bpy.data.lights.new("lamp", "AREA"))
            light.location, light.data.size, light.data.color = lamp.position, lamp.side, lamp.colour
            light.data.energy = lamp.watts
            _aim_at_origin(light)
            lights.append(light)
        return lights

    def _add_floor(self) -> None:
        """A sheet that runs away from the camera and curves up into a backdrop."""
        angles = [step * math.pi / 2 / _CURVE_SEGMENTS for step in range(_CURVE_SEGMENTS + 1)]
        arc = [(_CURVE_START + _CURVE_RADIUS * math.sin(a), _CURVE_RADIUS * (1 - math.cos(a))) for a in angles]
        flat = [(_FLOOR_FRONT, 0.0), (_CURVE_START - _CURVE_LEAD, 0.0)]
        profile = [*flat, *arc, (_CURVE_START + _CURVE_RADIUS, _BACKDROP_HEIGHT)]
        corners = [(side, away, up) for away, up in profile for side in (-_FLOOR_HALF_WIDTH, _FLOOR_HALF_WIDTH)]
        mesh = self._bpy.data.meshes.new("floor")
        mesh.from_pydata(corners, [], [(at, at + 1, at + 3, at + 2) for at in range(0, len(corners) - 2, 2)])
        mesh.shade_smooth()
        material, nodes, links = self._new_material()
        links.new(nodes.new("ShaderNodeBsdfDiffuse").outputs[0], nodes.new("ShaderNodeOutputMaterial").inputs[0])
        mesh.materials.append(material)
        x, y, _ = CLEVR_WORLD.camera.position
        self._add(mesh).rotation_euler = (0, 0, math.atan2(x, -y))

    def _new_material(self) -> tuple[Any, Any, Any]:
        material = self._bpy.data.materials.new("surface")
        material.use_nodes = True
        material.node_tree.nodes.clear()
        return material, material.node_tree.nodes, material.node_tree.links

    def _object_material(self, name: str) -> Any:
        material, nodes, links = self._new_material()
        tint = nodes.new("ShaderNodeObjectInfo").outputs["Color"]
        main = nodes.new("ShaderNodeBsdfAnisotropic" if name == "metal" else "ShaderNodeBsdfDiffuse")
        sheen, mix = nodes.new("ShaderNodeBsdfAnisotropic"), nodes.new("ShaderNodeMixShader")
        links.new(tint, main.inputs["Color"])
        if name == "metal":
            links.new(tint, sheen.inputs["Color"])
            main.inputs["Roughness"].default_value = _METAL_ROUGHNESS
        sheen.inputs["Roughness"].default_value, mix.inputs[0].default_value = _SHEENS[name]
        links.new(main.outputs[0], mix.inputs[1])
        links.new(sheen.outputs[0], mix.inputs[2])
        links.new(mix.outputs[0], nodes.new("ShaderNodeOutputMaterial").inputs[0])
        return material

    def _mesh(self, shape: str) -> Any:
        operators = self._bpy.ops.mesh
        if shape == "sphere":
            operators.primitive_uv_sphere_add(segments=_SEGMENTS_AROUND, ring_count=_SEGMENTS_AROUND // 2)
        elif shape == "cylinder":
            operators.primitive_cylinder_add(vertices=_SEGMENTS_AROUND)
        else:
            operators.primitive_cube_add()
        model = self._bpy.context.object
        model.data.shade_smooth()
        if shape in _BEVEL_WIDTHS:
            bevel = model.modifiers.new("bevel", "BEVEL")
            bevel.width, bevel.segments, bevel.harden_normals = _BEVEL_WIDTHS[shape], _BEVEL_SEGMENTS, True
        mesh = self._bpy.data.meshes.new_from_object(model.evaluated_get(self._bpy.context.evaluated_depsgraph_get()))
        mesh.materials.append(self._materials["rubber"])
        self._bpy.data.objects.remove(model)
        return mesh


def _aim_at_origin(thing: Any) -> None:
    thing.rotation_euler = thing.location.to_track_quat("Z", "Y").to_euler()
