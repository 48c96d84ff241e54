"""Members on disk: `N/architecture.json` and `N/model.safetensors`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from sane.errors import SaneError
from sane.features.member import Member
from sane.features.pipeline import FittedInputs
from sane.graph.layout import PLAIN, Layout
from sane.nn.encoder import network_class
from sane.space.architecture import Architecture
from sane.storage.arrays import load_arrays, save_arrays
from sane.training.loop import seeded

INPUTS_PREFIX = "inputs."


def computes_inputs(architecture: Architecture) -> bool:
    return bool(architecture.inputs) or architecture.scaling.name != "none" or architecture.propagation.name == "sehgnn"


def save_members(folder: Path, members: Sequence[Member]) -> None:
    for index, member in enumerate(members):
        arrays = {name: tensor.numpy(force=True) for name, tensor in member.network.state_dict().items()}
        if computes_inputs(member.architecture):
            arrays |= {INPUTS_PREFIX + name: array for name, array in member.inputs.state.items()}
        member.architecture.save(folder / str(index) / "architecture.json")
        save_arrays(folder / str(index) / "model.safetensors", arrays)


def channels_of(weights: Mapping[str, np.ndarray | torch.Tensor]) -> tuple[int, int, int]:
    """The in, out and late channels of the network that has these weights."""
    late = weights["late.0.weight"].shape[1] if "late.0.weight" in weights else 0
    return len(weights["projection.weight"]), len(weights.get("readout.0.head.bias", weights["projection.bias"])), late


def input_state(weights: Mapping[str, np.ndarray | torch.Tensor]) -> dict[str, np.ndarray]:
    return {
        name.removeprefix(INPUTS_PREFIX): np.asarray(array)
        for name, array in weights.items()
        if name.startswith(INPUTS_PREFIX)
    }


def load_member(folder: Path, sizes: Sequence[int], device: torch.device, layout: Layout = PLAIN) -> Member:
    """`sizes` are the fitted graph's nodes, numbers and indicators."""
    architecture, arrays = (
        Architecture.load(folder / "architecture.json"),
        load_arrays(folder / "model.safetensors"),
    )
    weights = {name: torch.from_numpy(array) for name, array in arrays.items() if not name.startswith(INPUTS_PREFIX)}
    try:
        network = seeded(0, lambda: network_class(layout)(architecture, *channels_of(arrays), layout=layout))
        network.load_state_dict(weights)
    except (KeyError, RuntimeError):
        raise SaneError(f"The weights in {folder} do not fit its architecture.json.\nRestore both files.") from None
    state = {"sizes": np.array(sizes)} | input_state(arrays)
    return Member(
        architecture,
        network.to(device).eval(),
        FittedInputs(architecture.scaling, architecture.inputs, state, architecture.propagation),
    )
