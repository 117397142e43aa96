import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from jaxenvs.spaces import Box, Dict
from jaxenvs.transforms import (
    ChannelsFirst,
    Compose,
    Flatten,
    FrameStack,
    MapObservation,
    RenameKeys,
    ScaleImage,
    SelectKeys,
)
from tests.transforms.toy import KEY, Toy, idle, play


def first(env):
    return env.reset(KEY, [1, 2])[1].obs


def test_stacked_images_are_scaled_and_turned():
    toy = Toy(obs_type="pixels_agent_pos")
    env = Compose(FrameStack(2), ScaleImage(), ChannelsFirst())(toy)
    assert env.observation_space == Dict(
        {"pixels": Dict({"top": Box(0, 1, (2, 3, 5, 6))}), "agent_pos": Box(-np.inf, np.inf, (2, 2))}
    )
    obs = first(env)
    assert_allclose(obs["pixels"]["top"][1], toy.pattern().transpose(2, 0, 1) / 255, rtol=1e-6)
    assert_array_equal(obs["agent_pos"][1], [1, 2])


def test_every_scaled_pixel_value_is_within_the_bounds():
    images = play(ScaleImage()(Toy(obs_type="pixels", image_size=(9, 9))), idle(56)).obs["pixels"]["top"]
    assert (images.min(), images.max(), len(np.unique(images))) == (0, 1, 256)


def test_keys_are_selected_and_may_swap_names():
    swap = RenameKeys({"agent_pos": "agent_vel", "agent_vel": "agent_pos"})
    obs = first(Compose(swap, SelectKeys("agent_pos"))(Toy()))
    assert {key: value.tolist() for key, value in obs.items()} == {"agent_pos": [2, 4]}


def test_flatten_joins_in_alphabetical_or_given_order():
    assert_array_equal(first(Flatten()(Toy()))["state"], [1, 2, 2, 4, 0])
    obs = first(Flatten(["environment_state", "agent_pos"], into="x")(Toy()))
    assert {key: value.tolist() for key, value in obs.items()} == {"x": [0, 1, 2], "agent_vel": [2, 4]}


def test_a_function_of_the_observation_gets_its_space():
    env = MapObservation(lambda obs: {"near": obs["agent_pos"] < 2, "sum": obs["agent_pos"].sum()})(Toy())
    assert env.observation_space == Dict({"near": Box(0, 1, (2,), bool), "sum": Box(-np.inf, np.inf)})
    assert first(env)["sum"] == 3
