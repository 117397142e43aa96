import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from jaxenvs import TimeStep
from jaxenvs.bridges.torch import to_jax, to_numpy, to_torch

CONVERTERS = {to_torch: torch.Tensor, to_jax: jax.Array, to_numpy: np.ndarray}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
Pair = collections.namedtuple("Pair", "first second")


def dtype_name(array):
    return str(array.dtype).removeprefix("torch.")


def jax_device(device):
    return jax.devices(device)[0]


@pytest.mark.parametrize("convert", CONVERTERS)
def test_structure_and_key_order_are_kept(convert):
    step = TimeStep(obs={"z": np.ones(2), "a": 1}, reward=1.0, terminated=True, truncated=False, info={})
    tree = {"z": [torch.ones(2), (None, jnp.ones(3), ())], 1: Pair(np.float32(1), collections.OrderedDict(b=2, a=step))}
    result = convert(tree)
    assert list(result) == ["z", 1]
    assert [type(result["z"]), type(result["z"][1]), type(result[1])] == [list, tuple, Pair]
    assert result["z"][1][::2] == (None, ())
    assert list(result[1].second) == ["b", "a"]
    record = result[1].second["a"]
    assert (type(record), list(record.obs), record.final_obs, bool(record.done)) == (TimeStep, ["z", "a"], None, True)
    leaves = jax.tree.leaves(list(result.values()))
    assert len(leaves) == 9
    assert all(isinstance(leaf, CONVERTERS[convert]) for leaf in leaves)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "bfloat16", "float32"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_dtype_shape_and_values_survive_every_route(dtype, shape):
    source = np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape).astype(jnp.dtype(dtype))
    for first in CONVERTERS:
        for second in CONVERTERS:
            result = second(first(source))
            assert (dtype_name(result), tuple(result.shape)) == (dtype, shape)
            assert result.tolist() == source.tolist()


@pytest.mark.parametrize(
    ("value", "wide", "narrow"),
    [
        (1.5, "float32", "float32"),
        (2, "int64", "int32"),
        (True, "bool", "bool"),
        (np.float64(1.5), "float64", "float32"),
        (np.array([-(2**31), 2**31 - 1]), "int64", "int32"),
        (torch.tensor([1.5], dtype=torch.float64), "float64", "float32"),
        (torch.tensor([-(2**31), 2**31 - 1]), "int64", "int32"),
    ],
)
def test_64_bits_stay_except_in_jax(value, wide, narrow):
    assert [dtype_name(convert(value)) for convert in CONVERTERS] == [wide, narrow, wide]
    assert to_jax(value).tolist() == np.asarray(value).tolist()
    assert not to_jax(value).weak_type


@pytest.mark.parametrize("value", [2**31, np.array([0, -(2**31) - 1]), np.uint64(2**32), torch.tensor([1, 2**40])])
def test_an_integer_that_jax_would_wrap_is_refused(value):
    with pytest.raises(OverflowError, match=r"do not fit in u?int32"):
        to_jax(value)
    with jax.enable_x64():
        assert to_jax(value).tolist() == np.asarray(value).tolist()


@pytest.mark.parametrize("convert", CONVERTERS)
def test_a_leaf_that_is_no_number_is_named(convert):
    with pytest.raises(TypeError, match="Cannot convert str 'top'"):
        convert({"camera": "top"})


def test_a_typed_key_is_refused_with_advice():
    with pytest.raises(TypeError, match="key_data"):
        to_torch(jax.random.key(0))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "bfloat16", "float32"])
def test_memory_is_shared(device, dtype):
    tensor = torch.ones(8, 8, dtype=getattr(torch, dtype), device=device)
    array = to_jax(tensor)
    assert (array.device, array.unsafe_buffer_pointer()) == (jax_device(device), tensor.data_ptr())
    array = jnp.ones((8, 8), dtype, device=jax_device(device))
    tensor = to_torch(array)
    assert (tensor.device.type, tensor.data_ptr()) == (device, array.unsafe_buffer_pointer())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_numpy_shares_memory_with_torch_even_when_strided(dtype):
    tensor = torch.ones(8, 8, dtype=dtype)[1::2, ::3]
    assert to_numpy(tensor).ctypes.data == to_torch(to_numpy(tensor)).data_ptr() == tensor.data_ptr()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("view", "shared"),
    [
        pytest.param(lambda block: block.requires_grad_(), True, id="gradient"),
        pytest.param(lambda block: block.permute(1, 2, 0), True, id="permuted"),
        pytest.param(lambda block: block[1:], True, id="offset"),
        pytest.param(lambda block: block[:, ::2], False, id="strided"),
        pytest.param(lambda block: block[:1].expand(3, 4, 8), False, id="expanded"),
        pytest.param(lambda block: block.view(-1)[1:], False, id="unaligned"),
        pytest.param(lambda block: torch.complex(block, block).conj().imag, False, id="lazily negated"),
    ],
)
def test_awkward_tensors_are_copied_only_if_they_must_be(device, view, shared):
    tensor = view(torch.arange(64.0, device=device).reshape(2, 4, 8))
    array = to_jax(tensor)
    assert (array.unsafe_buffer_pointer() == tensor.data_ptr()) == shared
    assert (array + 1).tolist() == (to_numpy(tensor) + 1).tolist() == (tensor + 1).tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "array",
    [
        pytest.param(np.arange(4.0)[::-1], id="reversed"),
        pytest.param(np.broadcast_to(np.arange(2.0), (3, 2)), id="read-only"),
        pytest.param(np.arange(4, dtype=">f4"), id="big-endian"),
        pytest.param(np.ones(3, "u1,f4")["f1"], id="unaligned"),
    ],
)
def test_awkward_numpy_arrays_convert(array):
    assert to_torch(array).tolist() == to_jax(array).tolist() == array.tolist()


@pytest.mark.gpu
def test_pinned_memory_becomes_a_cpu_array():
    array = to_jax(torch.arange(4.0).pin_memory())
    assert (array.device, (array + 1).tolist()) == (jax_device("cpu"), [1, 2, 3, 4])


@pytest.mark.gpu
def test_each_side_waits_for_the_other_on_a_side_stream():
    slow_sum = jax.jit(lambda x: jax.lax.fori_loop(0, 500, lambda _, total: total + jnp.roll(x, 1), x))
    slow_sum(to_jax(torch.zeros(2**22, device="cuda"))).block_until_ready()
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(2**22, device="cuda")
        torch.cuda._sleep(10**8)
        tensor += 1
        assert (to_torch(slow_sum(to_jax(tensor))) == 501).all()
