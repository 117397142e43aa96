import json
import pickle

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxenvs
from jaxenvs.tasks.randomization import LOOKS
from jaxenvs.transforms import AutoReset
from tests.helpers import SLOW_MJX, assert_same_bits, pick, quick_jit

CUBE = "aloha_transfer_cube"
ALL = dict.fromkeys(LOOKS, True)
KEYS = jaxenvs.keys(range(200))


def sampled(randomize, task=CUBE, keys=KEYS, jit=quick_jit):
    return jax.device_get(jit(jax.vmap(jaxenvs.make(task, randomize=randomize).appearance_sampler))(keys))


def assert_fills(values, low, high):
    assert low - 1e-6 <= values.min() < low + 0.1 * (high - low)
    assert high - 0.1 * (high - low) < values.max() <= high + 1e-6


def test_samples_fill_their_ranges_and_leave_the_rest_alone():
    env = jaxenvs.make(CUBE)
    info = sampled(
        {
            "color": {"cube": (0.2, 0.4)},
            "texture": (0.5, 0.6),
            "light": {"direction": (0.1, 0.3), "tint": (0.5, 2)},
            "camera": {"angle": {"position": (0.01, 0.05), "fov": (0.8, 0.9)}},
        }
    )
    cube, angle = env.segments.index("cube"), env.camera_names.index("angle")
    assert_fills(info["color"][:, cube, 3], 0.2, 0.4)
    assert_fills(info["color"][:, cube, :3], 0, 1)
    assert_fills(info["texture"][..., 3], 0.5, 0.6)
    assert_fills(np.linalg.norm(info["light_turn"], axis=-1), 0.1, 0.3)
    assert_fills(info["light_tint"], 0.5, 2)
    assert_fills(np.linalg.norm(info["camera_shift"][:, angle], axis=-1), 0.01, 0.05)
    assert_fills(info["camera_fov"][:, angle], 0.8, 0.9)
    assert np.abs(info["light_turn"].mean(axis=0)).max() < 0.03
    assert not np.delete(info["color"][..., 3], cube, 1).any() and not np.delete(info["camera_shift"], angle, 1).any()
    assert not info["camera_turn"].any()
    assert (info["light_strength"] == 1).all() and (np.delete(info["camera_fov"], angle, 1) == 1).all()


def test_a_sample_depends_on_its_key_alone():
    whole = sampled(ALL, jit=jax.jit)
    assert_same_bits(sampled(ALL, keys=KEYS[7:8], jit=jax.jit), pick(whole, [7]))
    np.testing.assert_array_equal(sampled({"texture": True}, jit=jax.jit)["texture"], whole["texture"])


def test_a_colour_that_an_instruction_names_stays_recognisable():
    segments, info = jaxenvs.make("aloha_stack").segments, sampled({"color": True, "texture": True}, "aloha_stack")
    kept = (1 - info["color"][..., 3]) * (1 - info["texture"][..., 3])
    assert [name for name, least in zip(segments, kept.min(axis=0), strict=True) if least > 0.6] == ["red", "blue"]
    assert not jaxenvs.make(CUBE).known_by_color


@pytest.mark.parametrize("backend", SLOW_MJX)
def test_looks_change_at_each_reset_but_never_the_physics(backend):
    def play(randomize):
        env = AutoReset()(jaxenvs.make(CUBE, backend=backend, randomize=randomize, episode_length=2))
        return quick_jit(jax.vmap(lambda key: jaxenvs.rollout(env, jaxenvs.random_policy(env), key, 4)))(KEYS[:2])

    run, plain = play(ALL), play(None)
    assert_same_bits((run.first.obs, run.steps.obs), (plain.first.obs, plain.steps.obs))
    names = run.steps.info.keys() - plain.steps.info.keys()
    assert {name.split("_")[0] for name in names} == set(LOOKS)
    for name in names:
        values = np.asarray(run.steps.info[name])
        np.testing.assert_array_equal(values[:, 0::2], values[:, 1::2])
        assert len(np.unique(values.reshape(8, -1), axis=0)) == 4


@pytest.mark.slow
@pytest.mark.parametrize("quantity", [*LOOKS, "size"])
def test_each_quantity_shows_in_its_own_world_alone(quantity):
    options = {"obs_type": "pixels", "image_size": (48, 64), "cameras": "angle", "depth": True, "segmentation": True}
    spawn = jaxenvs.make(CUBE).draw_spawn(KEYS[0])

    def look(keys, **more):
        return jax.jit(jax.vmap(lambda key: jaxenvs.make(CUBE, **options, **more).reset(key, spawn)[1].obs))(keys)

    randomize = {quantity: (1.5, 3) if quantity == "size" else True}
    seen, plain = look(KEYS[:3], randomize=randomize), look(KEYS[:3])
    assert len(np.unique([*seen["pixels"]["angle"], plain["pixels"]["angle"][0]], axis=0)) == 4
    moved = (seen["segmentation"]["angle"] != plain["segmentation"]["angle"]).any()
    assert moved == (quantity in ("camera", "size"))
    assert_same_bits(look(KEYS[2:3], randomize=randomize), pick(seen, [2]))


def test_the_segments_have_plain_names():
    assert jaxenvs.make(CUBE).segments == ("background", "table", "left_arm", "right_arm", "cube")
    push = AutoReset()(jaxenvs.make("xarm_push"))
    assert push.segments == ("background", "floor", "arm", "pedestal", "table", "cube", "goal")


def test_pixels_state_has_the_images_and_the_whole_state():
    space = jaxenvs.make(CUBE, obs_type="pixels_state", image_size=8, segmentation=True).observation_space
    state = jaxenvs.make(CUBE).observation_space
    assert set(space) == {"pixels", "segmentation", *state} and all(space[name] == state[name] for name in state)
    assert space["segmentation"]["top"].shape == (8, 8)


@pytest.mark.parametrize(("cameras", "nested"), [((), False), (["wrist"], False), (["camera0", "wrist"], True)])
def test_xarms_pixels_are_an_image_unless_it_shows_both_cameras(cameras, nested):
    assert jaxenvs.make("xarm_stack", cameras=cameras).pixels_by_camera == nested


RANGE = st.just(True) | st.lists(st.floats(0.01, 1), min_size=2, max_size=2).map(sorted)


def tables(names, values=RANGE):
    return st.dictionaries(st.sampled_from(names), values | st.just(False))


CAMERA = RANGE | tables(["fov", "position", "rotation"])
OPTIONS = {
    "mass": RANGE,
    "color": RANGE | tables(["cube", "table"]),
    "light": RANGE | tables(["strength", "direction", "tint"]),
    "camera": CAMERA | tables(["top", "angle"], CAMERA),
}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.fixed_dictionaries({}, optional=OPTIONS))
def test_the_parsed_option_survives_copying_and_json(randomize):
    env = jaxenvs.make(CUBE, randomize=randomize)
    again = jaxenvs.make(CUBE, randomize=json.loads(json.dumps(env.randomize)))
    assert len({env, again, jaxenvs.replaced(env), pickle.loads(pickle.dumps(env))}) == 1


@pytest.mark.parametrize("quantity", ["mass", "size", *LOOKS])
@pytest.mark.parametrize("ends", [(0.9, 0.5), (-0.1, 0.5), (0.5, np.inf), (np.nan, 1), (), 0.5, "01", None])
def test_a_bad_range_is_refused(quantity, ends):
    with pytest.raises(ValueError, match=rf"To randomize {quantity}.*, give True or finite numbers .* low <= high"):
        jaxenvs.make(CUBE, randomize={quantity: ends})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"randomize": {"colour": True}}, "Choose from: mass, friction, gain, size, color, texture, light, camera"),
        ({"randomize": {"color": (0, 2)}}, "0 <= low <= high <= 1"),
        ({"randomize": {"texture": {"box": True}}}, "segment for texture 'box'. Choose from: background, table"),
        ({"randomize": {"light": {"hue": True}}}, "Choose from: strength, direction, tint"),
        ({"randomize": {"camera": {"side": True}}}, "'side'. Choose from: top, angle, .*, fov, position, rotation"),
        ({"randomize": {"camera": {"top": True, "fov": True}}}, "Unknown camera 'fov'"),
        ({"randomize": ["color"]}, "randomize must look like"),
        ({"segmentation": True}, "segmentation needs the obs_type pixels"),
    ],
)
def test_a_bad_option_says_what_is_valid(options, message):
    with pytest.raises(ValueError, match=message):
        jaxenvs.make(CUBE, **options)
