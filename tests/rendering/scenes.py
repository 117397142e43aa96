"""Small scenes that each add one thing to `plain`, and some of Gymnasium's. tests/recorders/scenes.py renders them."""

from pathlib import Path

import gymnasium
import mujoco
import numpy as np

from benchmarks.scenes import load

SIZE = (60, 80)
GYMNASIUM = ("ant", "hopper", "humanoid", "pusher_v5", "reacher")

SUN = '<light type="directional" pos="0 0 4" dir="0.4 0.3 -1" diffuse=".5 .5 .5"/>'
LOW_SPOT = '<light pos="0 -1 .5" diffuse="1 1 1" castshadow="false"/>'  # which reaches one corner of a floor's cells
FLOOR = '<geom type="plane" size="2 2 0.2" material="floor" castshadow="false"/>'  # or OpenGL speckles it
TEMPLATE = """
<mujoco>
  <statistic extent="3" center="0 0 0"/>
  <asset>
    <material name="floor" {floor}/>
    <material name="paint" {paint}/>
    <mesh name="wedge" vertex="-.3 -.3 0  .3 -.3 0  0 .3 0  0 0 .6" face="0 2 1  0 1 3  1 2 3  2 0 3" {wedge}/>
    {assets}
  </asset>
  <worldbody>
    <camera name="eye" pos="0.2 -2.6 1.4" xyaxes="1 0 0 0 0.4 1"/>
    {lights}
    {ground}
    <geom type="box" size=".25 .2 .3" pos="-0.9 0.5 0.3" euler="0 0 30" material="paint"/>
    <geom type="cylinder" size=".25 .3" pos="0 0.6 0.3" material="paint"/>
    <geom type="ellipsoid" size=".3 .2 .4" pos="0.9 0.5 0.4" material="paint"/>
    <geom type="mesh" mesh="wedge" pos="-0.8 -0.5 0" material="paint"/>
    <geom type="capsule" size=".15 .25" pos="0.9 -0.5 0.3" euler="0 50 0" material="paint"/>
    <body name="ball" pos="0 -0.5 0.3">
      <joint type="slide" axis="1 0 1"/>
      <geom size=".25" material="paint"/>
      {ball}
    </body>
    {world}
  </worldbody>
  {more}
</mujoco>
"""
PLAIN = dict.fromkeys(("wedge", "assets", "ball", "world", "more"), "") | {
    "floor": 'rgba=".4 .5 .6 1"',
    "paint": 'rgba=".9 .7 .4 1"',
    "lights": SUN,
    "ground": FLOOR,
}
CHECKS = '<texture name="t" builtin="checker" rgb1="1 .9 .8" rgb2=".1 .3 .6" width="50" height="50" {}/>'
FLAT, CUBE = CHECKS.format('type="2d"'), CHECKS.format('type="cube" mark="cross" markrgb="1 0 0"')
SKY = '<texture type="skybox" builtin="gradient" rgb1=".3 .6 1" rgb2=".4 0 0" width="64" mark="random" random=".03"/>'
POSTS = '<site name="a" pos="-1 -1 1"/><site name="b" pos="1 -1 1"/>'
ACROSS = '<site site="a"/><site site="b"/>'
ROPE = '<tendon><spatial name="rope" width=".04" rgba="1 0 0 1" {}>{}</spatial></tendon>'

FEATURES = {
    "plain": {},
    "groups": {
        "ball": '<geom size=".4" group="3"/><site size=".5" group="4"/><geom size=".3" pos="0 0 .4" group="2"/>',
    },
    "sites": {
        "assets": '<material name="glow" rgba="0 1 0 1" emission=".5"/>',
        "ball": '<site type="capsule" size=".1" fromto="0 0 0 -.5 0 .6" material="glow"/>',
        "world": '<frame pos="0 -1 0" euler="0 0 40"><site type="mesh" mesh="wedge" rgba="1 0 1 1"/></frame>',
    },
    "skybox": {"assets": SKY},
    "haze": {
        "assets": SKY,
        "ground": FLOOR.replace("2 2 0.2", "0 0 0.2"),
        "more": '<visual><map zfar="4"/><rgba haze="1 1 0 1"/></visual>',
    },
    "translucency": {
        "ball": '<geom size=".4" pos="-.3 -.4 .2" rgba="0 1 0 .3"/>',
        "world": '<site type="box" size=".5 .02 .3" pos="0.4 -1.5 .8" rgba="1 0 0 .4"/>',
    },
    "sunken_glass": {"world": '<geom type="box" size=".6 .3 .02" pos="0.3 -1.1 0" rgba="1 1 1 .1"/>'},
    "thin_ellipsoid": {"ball": '<geom type="ellipsoid" size=".5 .3 .001" pos="-.3 0 .6" euler="40 0 0"/>'},
    "back_of_plane": {"world": '<geom type="plane" size=".6 .4 1" pos="0 -1 .8" zaxis="0 1 0" rgba="0 1 0 1"/>'},
    "floor_texture": {"assets": FLAT, "floor": 'texture="t" texrepeat="3 3" texuniform="true"'},
    "flat_textures": {"assets": FLAT, "paint": 'texture="t" texrepeat="2 1"'},
    "uniform_textures": {"assets": FLAT, "paint": 'texture="t" texrepeat="5 5" texuniform="true"'},
    "srgb_texture": {"assets": CHECKS.format('type="2d" colorspace="sRGB"'), "floor": 'texture="t"'},
    "mesh_coordinates": {
        "assets": FLAT,
        "paint": 'texture="t" texrepeat="2 1"',
        "wedge": 'texcoord="0 0  1 0  0 1  .5 1" scale="2 2 2"',
    },
    "cube_textures": {"assets": CUBE, "paint": 'texture="t"'},
    "uniform_cube_textures": {"assets": CUBE, "paint": 'texture="t" texuniform="true"'},
    "spot_light": {"lights": '<light pos="-1 -1 2.5" dir=".4 .4 -1" ambient=".2 0 0" attenuation=".5 .1 .02"/>'},
    "coarse_floor": {"lights": LOW_SPOT, "ground": FLOOR.replace("2 2 0.2", "2 2 0.5")},
    "coarse_underside": {
        "lights": LOW_SPOT,
        "ground": '<geom type="box" size="2 2 .1" pos="0 0 -.1" euler="180 0 0" material="floor"/>',
    },
    "point_light": {"lights": '<light type="point" pos="0 0 2"/><light pos="0 0 2" active="false"/>'},
    "moving_light": {"lights": "", "ball": '<light pos="0 0 2" mode="trackcom" diffuse="1 1 1"/>'},
    "aimed_light": {"lights": '<light pos="-2 0 2" mode="targetbody" target="ball" diffuse="1 1 1"/>'},
    "three_shadows": {
        "lights": SUN + '<light type="directional" pos="3 0 3" dir="-1 0 -1" diffuse=".6 0 0"/><light pos="0 -1 3"/>'
    },
    "no_shadow": {"world": '<geom type="box" size=".5 .5 .02" pos="0 -1 1" castshadow="false"/>'},
    "light_under_roof": {
        "lights": SUN.replace("0 0 4", "0 0 2").replace("0.4 0.3", "0 0"),
        "ball": '<geom type="box" size="2 2 .02" pos="0 0 3"/>',
    },
    "no_headlight": {"more": '<visual><headlight active="0"/></visual>'},
    "no_light": {"lights": "", "more": '<visual><headlight active="0"/></visual>'},
    "mirror": {"floor": 'rgba=".1 .1 .2 1" reflectance=".7"'},
    "box_mirror": {
        "floor": 'rgba=".1 .1 .2 1" reflectance=".7"',
        "ground": '<geom type="box" size="1.5 1.2 .2" pos="0 0 -.2" material="floor"/>',
    },
    "height_field": {
        "assets": FLAT + '<hfield name="h" nrow="3" ncol="3" size="2 2 .3 .1" elevation="0 1 0 1 0 .5 0 1 0"/>',
        "floor": 'texture="t" texrepeat="2 2"',
        "ground": '<geom type="hfield" hfield="h" material="floor" castshadow="false"/>',
    },
    "tendon": {
        "ball": '<site name="c" pos="0 0 .3"/>',
        "world": POSTS,
        "more": ROPE.format("", '<site site="a"/><site site="c"/><site site="b"/>'),
    },
    "slack_tendon": {
        "world": POSTS,
        "more": ROPE.format('range="0 2.5"', ACROSS) + f'<tendon><spatial width=".03">{ACROSS}</spatial></tendon>',
    },
}
NAMES = (*FEATURES, *GYMNASIUM)


def feature(**parts):
    return mujoco.MjSpec.from_string(TEMPLATE.format(**PLAIN | parts))


def scene(name):
    """Return a scene, and a pose of it that is not its `qpos0`."""
    if name in FEATURES:
        return feature(**FEATURES[name]), np.array([0.3])
    spec = load(Path(gymnasium.__file__).parent / f"envs/mujoco/assets/{name}.xml")
    rest = spec.compile().qpos0
    return spec, rest + 0.2 * np.sin(np.arange(len(rest)))
