import pickle
import socket
import threading

import numpy as np
import pytest

import jaxenvs
from tests.evaluation.toys import RENDERED, Walk, packed, serving, walking

WALK = Walk()


def test_a_server_is_asked_as_openpi_s_aloha_client_asks():
    RENDERED.clear()
    with serving() as (url, requests):
        results = jaxenvs.evaluate(WALK, url, [0, 7])
    assert (results.success.tolist(), results.max_reward.tolist()) == ([False, True], [1, 4])
    assert [request["state"].tolist() for request in requests] == [[0, 0], [4, 0], [7, 0]]
    assert RENDERED == [(0, 0), (4, 0), (0, 7)]
    assert (set(requests[1]), requests[1]["prompt"]) == ({"state", "images", "prompt"}, "Walk to nine.")
    np.testing.assert_array_equal(requests[1]["images"]["cam_high"], np.full((3, 10, 12), 4, np.uint8), strict=True)


def test_a_batch_asks_only_for_the_worlds_that_go_on_and_the_settings_apply():
    def guarded(request):
        return walking(request) if request["headers"]["Authorization"] == "Api-Key sesame" else None

    settings = {"action_steps": 3, "rename": {"top": "above"}, "prompt": "Go.", "api_key": "sesame"}
    with serving(guarded) as (url, requests):
        results = jaxenvs.evaluate(
            WALK, url, [0, 7], num_envs=2, request=lambda sent: sent | {"id": np.int8(1)}, **settings
        )
    assert results.length.tolist() == [6, 2]
    assert [request["state"][0] for request in requests] == [0, 7, 3]
    assert (list(requests[0]["images"]), requests[0]["prompt"], requests[0]["id"][b"data"]) == (["above"], "Go.", 1)


def test_the_state_can_be_sent_in_place_of_images():
    with serving() as (url, requests):
        jaxenvs.evaluate(WALK, url, [0], images=False)
    assert [(request["images"], request["environment_state"].tolist()) for request in requests] == [
        ({}, [0]),
        ({}, [4]),
    ]


OBJECTS = {b"__ndarray__": True, b"data": bytes(16), b"dtype": "|O", b"shape": [2]}


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        (None, ConnectionError, "closed the connection"),
        ("Traceback:\nKeyError: 'wrist'", ConnectionError, "failed:\nTraceback:\nKeyError: 'wrist'"),
        (
            {"actions": packed(np.zeros((4, 3)))},
            ValueError,
            r"shape \(2,\), or \(k, 2\) for a chunk, got the shape \(4, 3\)",
        ),
        ({"action": [0, 0]}, ValueError, r'has "actions", got the keys \[\'action\'\]'),
        ({"actions": "left"}, ValueError, "got a str"),
        ({"actions": OBJECTS}, ValueError, "not openpi's"),
        ({"actions": OBJECTS | {b"dtype": "<f4"}}, ValueError, "not openpi's"),
        (pickle.dumps({"actions": [0, 0]}), ValueError, "not openpi's"),
    ],
    ids=lambda value: None if isinstance(value, type) else "",
)
def test_a_server_that_fails_is_named_and_the_finished_episodes_are_kept(reply, error, message):
    with (
        serving(lambda request: walking(request) if request["state"][0] else reply) as (url, _),
        pytest.raises(error, match=f"(?s)The server at {url} .*{message}") as raised,
    ):
        jaxenvs.evaluate(WALK, url, [1, 7, 0, 8])
    assert raised.value.results.success.tolist() == [False, True]


def test_a_server_that_stalls_is_given_up():
    over = threading.Event()

    def stalling(request):
        return walking(request) if request["state"][0] else over.wait() and None

    with serving(stalling) as (url, _):
        try:
            with pytest.raises(TimeoutError, match="did not answer in 2 s") as raised:
                jaxenvs.evaluate(WALK, url, [7, 0], timeout=2)
        finally:
            over.set()
    assert raised.value.results.seeds.tolist() == [7]


def test_a_server_that_is_not_there_and_bad_settings_are_refused_at_once():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"ws://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"No policy server could be reached at {url}"):
            jaxenvs.evaluate(WALK, url)
        for name, value in {"timeout": 0, "action_steps": 0, "images": "no", "rename": "top", "horizon": 5}.items():
            with pytest.raises(ValueError, match=name):
                jaxenvs.evaluate(WALK, url, **{name: value})
