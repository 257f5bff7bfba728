"""The messages of task.proto, to and from protobuf JSON."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]

_STAND_INS = {"CALIBRATION_STAND_IN_EXAMPLE": "example", "CALIBRATION_STAND_IN_RANDOM": "random"}


class TaskError(Exception):
    """A failure whose cause is known, so that the server need not diagnose the log."""

    def __init__(self, cause: str, summary: str, fix: str, fault: str = "FAULT_INPUT") -> None:
        super().__init__(summary)
        self.diagnosis = {"cause": cause, "summary": summary, "fix": fix, "fault": fault}

    def at(self, operator: str, source: str) -> Self:
        self.diagnosis |= {"operator": operator, "source": source}
        return self


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    scale: float = 0.0
    zero_point: int = 0
    channels_last: bool = False
    model_dtype: str = ""
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()

    @classmethod
    def from_json(cls, message: Json) -> Self:
        return cls(
            message["name"],
            message["dtype"],
            tuple(int(size) for size in message.get("shape", [])),
            message.get("scale", 0.0),
            int(message.get("zeroPoint", 0)),
            message.get("channelsLast", False),
            message.get("modelDtype", ""),
            tuple(message.get("mean", ())),
            tuple(message.get("std", ())),
        )

    def to_json(self) -> Json:
        form = {"channelsLast": self.channels_last, "modelDtype": self.model_dtype}
        form |= {"mean": list(self.mean), "std": list(self.std)}
        return {
            "name": self.name,
            "dtype": self.dtype,
            "shape": [str(size) for size in self.shape],
            "scale": self.scale,
            "zeroPoint": str(self.zero_point),
            **{key: value for key, value in form.items() if value},
        }


@dataclass(frozen=True)
class Signature:
    graph: str
    inputs: list[Tensor]
    outputs: list[Tensor]

    # What a binary keeps them under.
    KEY = "hexforge_signatures"

    @classmethod
    def from_json(cls, message: Json) -> Self:
        inputs, outputs = (list(map(Tensor.from_json, message.get(key, []))) for key in ("inputs", "outputs"))
        return cls(message["graph"], inputs, outputs)

    def to_json(self) -> Json:
        inputs, outputs = ([tensor.to_json() for tensor in side] for side in (self.inputs, self.outputs))
        return {"graph": self.graph, "inputs": inputs, "outputs": outputs}


def signatures_text(signatures: Iterable[Signature]) -> str:
    """A v1.Signatures."""
    return json.dumps({"graphs": [each.to_json() for each in signatures]}, separators=(",", ":"))


@dataclass(frozen=True)
class PictureSpec:
    mean: Sequence[float] = (0,)
    std: Sequence[float] = (1,)
    resize: int = 0

    @property
    def counts_to_255(self) -> bool:
        """Otherwise `mean` and `std` are for pixels from 0 to 1."""
        return max(*self.mean, *self.std) > 2


@dataclass(frozen=True)
class Graph:
    name: str
    model: Path
    format: str
    inputs: list[Tensor]
    samples: Path | None
    holds_out: bool = False
    calibration: Path | None = None
    # `example`, `random` or empty.
    stand_in: str = ""
    example: Path | None = None
    # By node: the form that a repair has found for it.
    mends: dict[str, str] = field(default_factory=dict)
    pictures: PictureSpec = PictureSpec()
    tokenizer: Path | None = None
    encodings: Path | None = None
    is_a_size: bool = False

    @classmethod
    def from_json(cls, message: Json, folder: Path) -> Self:
        return cls(
            name=message.get("name") or "forward",
            model=folder / message.get("model", ""),
            format=message.get("format", ""),
            inputs=[Tensor.from_json(tensor) for tensor in message.get("inputs", [])],
            samples=folder / message["samples"] if message.get("samples") else None,
            holds_out=message.get("holdsOut", False),
            calibration=folder / message["calibration"] if message.get("calibration") else None,
            stand_in=_STAND_INS.get(message.get("calibrationStandIn", ""), ""),
            example=folder / message["example"] if message.get("example") else None,
            mends={mend["node"]: mend["form"] for mend in message.get("mends", [])},
            pictures=PictureSpec(**{key: value for key, value in message.get("pictures", {}).items() if value}),
            tokenizer=folder / message["tokenizer"] if message.get("tokenizer") else None,
            encodings=folder / message["encodings"] if message.get("encodings") else None,
            is_a_size=message.get("isASize", False),
        )

    def check_input_names(self, names: list[str]) -> None:
        """`names` are those of the inputs that the loaded model takes."""
        given = [tensor.name for tensor in self.inputs]
        if names != given:
            fix = "Export the model so that each of its inputs is a tensor."
            raise TaskError("input_mismatch", f"The model takes {names}, but the task gives {given}.", fix)


@dataclass(frozen=True)
class Soc:
    name: str
    id: int
    htp_version: int
    vtcm_mb: int
    lpai_version: int = 0

    @classmethod
    def from_json(cls, message: Json) -> Self:
        lpai_version = message.get("lpaiVersion", 0)
        return cls(message["name"], message["id"], message["htpVersion"], message["vtcmMb"], lpai_version)


@dataclass(frozen=True)
class LayerPrecision:
    """Exactly one of `name` and `operator` is set."""

    name: str | None
    operator: str | None
    precision: str

    @classmethod
    def from_json(cls, message: Json) -> Self:
        return cls(message.get("name"), message.get("operator"), message["precision"])

    def to_json(self) -> Json:
        return {**({"name": self.name} if self.name else {"operator": self.operator}), "precision": self.precision}


@dataclass(frozen=True)
class Quantization:
    """A QuantizeTask but for its graph."""

    precision: str
    rules: list[LayerPrecision]
    # A v1.Backend.
    backend: str
    no_repair: bool
    # Of an HTP that lacks 16-bit activations in some operators, or else 0.
    htp_version: int = 0
    # For a simulation: some layers may get 8-bit activations, though no rule says so.
    may_narrow: bool = False

    @classmethod
    def from_json(cls, message: Json) -> Self:
        rules = [LayerPrecision.from_json(rule) for rule in message.get("layerPrecisions", [])]
        no_repair, htp_version = message.get("noRepair", False), message.get("htpVersion", 0)
        return cls(message["precision"], rules, message.get("backend", ""), no_repair, htp_version)


@dataclass(frozen=True)
class LpaiOptions:
    """With ExecuTorch's defaults."""

    fps: int
    ftrt_ratio: int
    real_time: bool
    hard_affinity: bool
    core_selection: int

    @classmethod
    def from_json(cls, message: Json) -> Self:
        return cls(
            fps=message.get("fps") or 1,
            ftrt_ratio=message.get("ftrtRatio") or 10,
            real_time=not message.get("nonRealTime"),
            hard_affinity=message.get("hardAffinity", False),
            core_selection=message.get("coreSelection", 0),
        )


@dataclass(frozen=True)
class IoOptions:
    """Those of CompileOptions that change a binary's inputs and outputs."""

    quantize: bool = False
    int32: bool = False
    channels_last: tuple[str, ...] = ()
    pixels: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, message: Json) -> Self:
        switches = (message.get(key, False) for key in ("quantizeIo", "int32Io"))
        return cls(*switches, *(tuple(message.get(key, ())) for key in ("channelsLast", "pixels")))


@dataclass(frozen=True)
class Options:
    """CompileOptions and its HtpOptions, with the defaults that options.proto gives."""

    precision: str
    gpu: bool
    online_prepare: bool
    # In lower case, without the enum's prefix: `burst`.
    performance_mode: str
    vtcm_mb: int
    optimization_level: int | None
    dlbc: bool
    weight_sharing: bool
    shared_spill_fill: bool
    slc_allocator: bool
    graph_splitting: bool
    conv_hmx: bool
    fold_relu: bool
    # Set if that is the backend.
    lpai: LpaiOptions | None
    direct: bool
    no_repair: bool
    io: IoOptions

    @classmethod
    def from_json(cls, message: Json, graphs: int) -> Self:
        htp = message.get("htp", {})
        gpu = message.get("backend") == "BACKEND_GPU"
        mode = htp.get("performanceMode", "UNSPECIFIED").removeprefix("HTP_PERFORMANCE_MODE_").lower()
        return cls(
            precision=message.get("precision") or "fp16",
            gpu=gpu,
            online_prepare=gpu or message.get("onlinePrepare", False),
            performance_mode="burst" if mode == "unspecified" else mode,
            vtcm_mb=htp.get("vtcmMb", 0),
            optimization_level=htp.get("optimizationLevel"),
            dlbc=htp.get("dlbc", False),
            weight_sharing=graphs > 1 and htp.get("weightSharing", True),
            shared_spill_fill=htp.get("sharedSpillFill", False),
            slc_allocator=htp.get("slcAllocator", False),
            graph_splitting=htp.get("graphSplitting", False),
            conv_hmx=htp.get("convHmx", True),
            fold_relu=htp.get("foldRelu", True),
            lpai=LpaiOptions.from_json(message.get("lpai", {})) if message.get("backend") == "BACKEND_LPAI" else None,
            direct=message.get("direct", False),
            no_repair=message.get("noRepair", False),
            io=IoOptions.from_json(message),
        )

    def for_probing(self) -> Self:
        """For a binary that the emulator runs on the model's own tensors. How it is loaded changes no value."""
        return replace(self, online_prepare=False, direct=False, shared_spill_fill=False, io=IoOptions())


@dataclass(frozen=True)
class Fallback:
    operator: str
    node: str
    reason: str
    source: str
    graph: str


@dataclass(frozen=True)
class Origin:
    """What a node is in the user's model. What the model does not record is empty."""

    operator: str
    # The innermost module's path.
    layer: str
    source: str


@dataclass(frozen=True)
class LayerCost:
    """Of one node on the NPU, under the name of the user's node that it comes from."""

    node: str
    origin: Origin
    multiply_adds: int
    # Of its weights and its results.
    size_bytes: int


@dataclass(frozen=True)
class Compiled:
    """What a compiler knows of the binary that it wrote."""

    binary: Path
    partitions: int
    delegated_nodes: int
    fallbacks: list[Fallback]
    # The component that loads the binary, as `toolchain.versions` names it.
    runtime: str
    # The context binaries in it, by artifact name.
    contexts: dict[str, bytes] = field(default_factory=dict)
    # By graph, and then by the name that QNN knows the node by.
    origins: dict[str, dict[str, Origin]] = field(default_factory=dict)
    memory_figures: dict[str, int] = field(default_factory=dict)
    # The CPU kernels that it calls and a phone's runtime lacks.
    missing_kernels: list[str] = field(default_factory=list)
    # Counted only when asked for.
    costs: Callable[[], Iterable[LayerCost]] = list
    signatures: list[Signature] = field(default_factory=list)
