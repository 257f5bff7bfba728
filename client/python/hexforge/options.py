"""The types of the client's arguments."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, TypeAlias, TypedDict

StrPath: TypeAlias = str | os.PathLike[str]

Model: TypeAlias = object
"""An `nn.Module`, an `ExportedProgram`, an ONNX `ModelProto` or a `ScriptModule`; the path of a `.pt2`, an `.onnx`, a
`.tflite` or TorchScript; or `hf:` and the hub name or the folder of a transformers or timm model."""

Samples: TypeAlias = StrPath | Mapping[str, Any] | Iterable[Any]
"""The path of an `.npz`, a folder of pictures or a text; an array or a tensor; a tuple or a mapping of those,
with one for each input; or an iterable of samples, such as a list or a `DataLoader`. A sample's class is its
entry `labels`, or a last integer item that no input takes."""

Shapes: TypeAlias = Mapping[str, Sequence[int] | Sequence[Sequence[int]]]
"""By input name: a shape, or several for a graph each."""


@dataclass(frozen=True)
class Graph:
    """A further model in the same binary. The fields are the arguments of `Client.compile`."""

    model: Model
    example_inputs: Any = None
    _: KW_ONLY
    calibration: Samples | None = None
    inputs: Samples | None = None
    shapes: Shapes | None = None


class JobOptions(TypedDict, total=False):
    """What every kind of job takes."""

    toolchain: str
    qnn_version: str
    """That of your app's runtime, such as `2.49`. The newest QNN whose binaries it loads is used."""
    timeout: float | timedelta
    """The job fails if it has not ended this many seconds after it was accepted."""
    no_cache: bool
    priority: int
    """From -100 to 100. Higher goes first."""
    labels: Mapping[str, str]
    submitter: str
    """Whose share of a pool it uses. By default, your user name."""
    request_id: str
    """Submitting the same files again with the same id gives the same job."""


class BatchOptions(TypedDict, total=False):
    baseline: str
    """The name of the baseline to compare with."""
    save_baseline: str
    labels: Mapping[str, str]
    """Besides `commit`, `branch` and `ci_url`, which are read from the usual CI variables."""
    toolchains: Sequence[str]
    """Replace the suite's."""
    timeout: float | timedelta
    """The batch ends this many seconds after it was accepted, and the cells that are left are unmeasured."""
    no_cache: bool
    priority: int
    submitter: str
    request_id: str


class PictureOptions(TypedDict, total=False):
    """How a folder of pictures becomes samples."""

    mean: float | Sequence[float]
    std: float | Sequence[float]
    """Both are for pixels from 0 to 1, in RGB order. A float input needs them."""
    resize: int
    """The shorter side before the middle is cut out. By default, the input's."""


class TuneOptions(TypedDict, total=False):
    precisions: list[str]
    """By default, all of them."""
    stop_early: bool
    """Try a wider precision only if no smaller one passes."""


class ProfileOptions(TypedDict, total=False):
    iterations: int
    warm_up: int
    rounds: int


class HtpOptions(TypedDict, total=False):
    performance_mode: str
    vtcm_mb: int
    optimization_level: int
    dlbc: bool
    weight_sharing: bool
    shared_spill_fill: bool
    slc_allocator: bool
    graph_splitting: bool
    conv_hmx: bool
    fold_relu: bool


class LpaiOptions(TypedDict, total=False):
    fps: int
    ftrt_ratio: int
    non_real_time: bool
    hard_affinity: bool
    core_selection: int
