"""What the service reports, as frozen dataclasses. Each has the name and the fields of the API's message."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from hexforge._text import format_bytes, printable

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Outcome = Literal["waiting", "running", "passed", "failed", "unmeasured"]
Verdict = Literal["better", "same", "worse", "newly_failing", "fixed", "new", "too_little_data"]


@dataclass(frozen=True)
class File:
    name: str
    sha256: str
    size_bytes: int


@dataclass(frozen=True)
class Notice:
    """Worth knowing, but no failure."""

    id: str
    text: str


@dataclass(frozen=True)
class LogLine:
    line: int
    text: str


@dataclass(frozen=True)
class ErrorCode:
    code: str
    name: str
    meaning: str


@dataclass(frozen=True)
class Diagnosis:
    """Why something failed, and what to do about it."""

    cause: str
    """A stable id, such as `accuracy_below_gate` or `dynamic_shape`."""
    summary: str
    fix: str
    fault: Literal["model", "input", "machine"] | None
    evidence: list[LogLine]
    codes: list[ErrorCode]
    operator: str
    source: str
    """Where the model's source calls `operator`, such as `net.py:42`."""
    notices: list[Notice]

    def __str__(self) -> str:
        details = [("evidence", line.text) for line in self.evidence]
        details += [("code", f"{code.code} {code.name} {code.meaning}") for code in self.codes]
        details += [("operator", self.operator), ("source", self.source), ("fix", self.fix)]
        lines = [f"{self.summary} [{self.cause}]", *(f"  {name}: {text}" for name, text in details if text)]
        return printable("\n".join(lines))


@dataclass(frozen=True)
class Fallback:
    """A node that runs on the CPU."""

    operator: str
    node: str
    reason: str
    source: str
    graph: str


@dataclass(frozen=True)
class Repair:
    """What one rewrite did to one graph, or what was done about one fault that bisection found."""

    name: str
    reason: str
    graph: str
    count: int
    nodes: list[str]
    source: str
    layer: str
    operator: str
    smallest_model: str
    """The artifact that shows the fault by itself. Empty for a rewrite."""


@dataclass(frozen=True)
class LayerCost:
    """The work of one of the model's nodes, counted from its shapes."""

    node: str
    operator: str
    layer: str
    multiply_adds: int
    size_bytes: int
    """Of its weights and its results."""


@dataclass(frozen=True)
class Estimate:
    """How long one inference may take. Nothing has run for it."""

    cycles: int | None
    latency_ms: float | None
    low_ms: float
    high_ms: float
    basis: str
    withheld: str
    """Why `cycles` or `latency_ms` is None."""
    not_counted: list[str]
    """The first of the nodes that run on the CPU."""
    multiply_adds: int
    size_bytes: int
    layers: list[LayerCost]
    """The costliest."""
    graph: str
    other_graphs: list[Estimate]
    traffic_bytes: int
    quantized: bool
    binary: str


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: list[int]
    scale: float
    """If it is not 0, a stored number stands for `(stored - zero_point) * scale`."""
    zero_point: int
    channels_last: bool
    mean: list[float]
    """For pixels from 0 to 255: what is folded in."""
    std: list[float]


@dataclass(frozen=True)
class Signature:
    """What one graph of a binary takes and gives."""

    graph: str
    file: str
    """The artifact that an app loads for it."""
    inputs: list[Tensor]
    outputs: list[Tensor]


@dataclass(frozen=True)
class CompileReport:
    binary: str
    """The name of the artifact to deploy."""
    size_bytes: int
    precision: str
    toolchain: str
    partitions: int
    delegated_nodes: int
    fallbacks: list[Fallback]
    oldest_runtime: dict[str, str]
    memory_figures: dict[str, int]
    missing_kernels: list[str]
    """The CPU kernels that it calls and a phone's runtime lacks."""
    repairs: list[Repair]
    multiply_adds: dict[str, int]
    """By precision, for a model that was quantized here."""
    estimate: Estimate | None
    signatures: list[Signature]


@dataclass(frozen=True)
class OutputPart:
    """Some of an output's values, such as the scores that are joined to a detector's boxes."""

    place: str
    sqnr_db: float


@dataclass(frozen=True)
class Interval:
    """Where a figure would lie on more samples like these, with 95% confidence."""

    low: float
    high: float
    count: int


@dataclass(frozen=True)
class LabelAccuracy:
    """How often the top class is the samples' label."""

    float_percent: float
    percent: float
    drop_interval: Interval


@dataclass(frozen=True)
class OutputAccuracy:
    name: str
    graph: str
    sqnr_db: float
    cosine: float
    max_abs_error: float
    top1_agreement: float | None
    """Only for a classifier's scores."""
    agreement: float | None
    """Of an integer or boolean output, which is judged by this: the share of values that are the float model's."""
    all_zero: bool
    """Both sides gave only zeros, which proves nothing. The figures are then 0."""
    weakest_part: OutputPart | None
    float_model_nan: bool
    dtype: str
    agreement_interval: Interval | None
    mean_cosine: float | None
    cosine_interval: Interval | None
    accuracy: LabelAccuracy | None


@dataclass(frozen=True)
class Validation:
    """A binary's outputs on a device, against the float model's."""

    passed: bool
    min_sqnr_db: float
    min_agreement: float
    min_cosine: float | None
    max_accuracy_drop: float | None
    outputs: list[OutputAccuracy]
    device: str
    emulated: bool
    os_build: str
    runtime: str
    """What loaded the binary on a farm's device."""
    input_source: Literal["held_out", "example", "random", "example_and_random", "calibration"] | None
    samples: int
    twin: str
    """How what ran differs from the binary, if the emulator cannot run that itself."""
    notices: list[Notice]

    @property
    def sqnr_db(self) -> float | None:
        """Of the worst output that is judged by it: not of integers, nor of zeros alone. None if there is none."""
        return min((out.sqnr_db for out in self.outputs if not out.all_zero and out.agreement is None), default=None)

    @property
    def agreement(self) -> float | None:
        """Of the worst integer or boolean output. None if there is none."""
        return min(
            (out.agreement for out in self.outputs if not out.all_zero and out.agreement is not None), default=None
        )


@dataclass(frozen=True)
class LayerAccuracy:
    node: str
    operator: str
    layer: str
    source: str
    sqnr_db: float
    float_peak: float


@dataclass(frozen=True)
class LayerShare:
    """What one node adds to the outputs' error by itself, as shares of all the error."""

    node: str
    operator: str
    layer: str
    source: str
    values_share: float
    weights_share: float


@dataclass(frozen=True)
class LayerPrecision:
    name: str
    precision: str


@dataclass(frozen=True)
class Remedy:
    """A few `layer_precisions` to add. The figures are simulated on the calibration samples."""

    rules: list[LayerPrecision]
    sqnr_db_before: float
    sqnr_db: float
    holds: bool


@dataclass(frozen=True)
class LayerReport:
    layers: list[LayerAccuracy]
    first_bad_node: str
    shares: list[LayerShare]
    """The worst first."""
    remedy: Remedy | None


@dataclass(frozen=True)
class Latency:
    median_ms: float
    p90_ms: float
    spread_ms: float
    samples_ms: list[float]
    load_ms: float | None
    first_run_ms: float | None


@dataclass(frozen=True)
class OperatorCost:
    node: str
    operator: str
    layer: str
    cycles: int | None


@dataclass(frozen=True)
class DeviceReadings:
    battery_percent: int | None
    battery_celsius: float | None
    thermal_status: int | None
    celsius: dict[str, float]


@dataclass(frozen=True)
class Profile:
    """One measurement of one graph of a binary."""

    runtime: str
    """What was timed."""
    latency: Latency | None
    """None on the emulator."""
    peak_memory_bytes: int
    operators: list[OperatorCost]
    device: str
    emulated: bool
    os_build: str
    binary_sha256: str
    graph: str
    round: int
    performance_mode: str
    throttled: bool
    before: DeviceReadings | None
    after: DeviceReadings | None


@dataclass(frozen=True)
class Generation:
    """A language model's answer on a device, against the float model's."""

    passed: bool
    text: str
    float_text: str
    agreement: float
    min_agreement: float
    twin: str
    prompt_tokens: int
    compared_tokens: int
    device: str
    emulated: bool
    time_to_first_token: timedelta | None
    tokens_per_second: float | None


@dataclass(frozen=True)
class Perplexity:
    """How well a binary on the emulator, and its float model, predict a text."""

    float_perplexity: float
    perplexity: float
    increase_percent: float
    interval: Interval
    max_increase_percent: float


@dataclass(frozen=True)
class LlmBuild:
    recipe: str
    precision: str
    cache_bits: int
    prefill_len: int
    context_len: int


@dataclass(frozen=True)
class Target:
    """A job's result for one SoC."""

    soc: str
    state: State
    cache_hit: bool
    artifacts: list[File]
    report: CompileReport | None
    validation: Validation | None
    simulation: Validation | None
    """For `auto`: the quantized model on the CPU, on the same samples. It has no gates."""
    profiles: list[Profile]
    layers: LayerReport | None
    generation: Generation | None
    perplexity: Perplexity | None
    llm_build: LlmBuild | None
    diagnosis: Diagnosis | None
    notices: list[Notice]
    trials: list[Target]
    """For a search: what came of each precision or mix."""
    candidate: str
    """A trial's precision; for its target, that of the chosen trial."""
    binary_names: list[str]
    estimates: list[Estimate]
    """For a run: those of its binaries that were compiled here."""

    @property
    def binary(self) -> File | None:
        """The artifact to deploy."""
        return next((file for file in self.artifacts if self.report and file.name == self.report.binary), None)

    @property
    def sqnr_db(self) -> float | None:
        """Of the worst output, if it was checked."""
        return self.validation.sqnr_db if self.validation else None

    @property
    def checked(self) -> bool:
        """Whether it has been compared with the float model. `state` says whether it passed."""
        return bool(
            (self.validation and self.validation.outputs) or (self.generation and self.generation.compared_tokens)
        )

    @property
    def latency_ms(self) -> float | None:
        """The median of the first profile, if it was measured on hardware."""
        return next((profile.latency.median_ms for profile in self.profiles if profile.latency), None)

    def __str__(self) -> str:
        parts = [self.state + (" (cache hit)" if self.cache_hit else "")]
        if report := self.report:
            parts += [report.binary, report.precision, format_bytes(report.size_bytes)]
            parts += [f"{len(report.fallbacks)} on the CPU"] if report.fallbacks else []
        if self.sqnr_db is not None:
            parts.append(f"SQNR {self.sqnr_db:.1f} dB")
        if self.validation and self.validation.agreement is not None:
            parts.append(f"{self.validation.agreement:.1%} of values agree")
        if self.validation and (zeros := [output.name for output in self.validation.outputs if output.all_zero]):
            parts.append(f"only zeros in {' and '.join(zeros)}")
        for accuracy in (out.accuracy for out in (self.validation.outputs if self.validation else ()) if out.accuracy):
            parts.append(f"accuracy {accuracy.percent:.1f}% against {accuracy.float_percent:.1f}% in float")
        if self.perplexity:
            parts.append(f"perplexity {self.perplexity.increase_percent:+.1f}%")
        if self.report and self.state == "succeeded" and not self.checked:
            parts.append("not checked")
        if self.report and self.report.estimate and self.report.estimate.latency_ms is not None:
            parts.append(f"estimated at {self.report.estimate.latency_ms:.2f} ms")
        if self.latency_ms is not None:
            parts.append(f"{self.latency_ms:.2f} ms")
        if self.generation:
            parts.append(f"{self.generation.agreement:.0%} of tokens agree")
        if run := self.validation or self.generation:
            parts.append(f"on {run.device}{' (emulated: not a real NPU)' if run.emulated else ''}")
            parts += [f"through a twin compiled {run.twin}"] if run.twin else []
        return printable(f"{self.soc}: {', '.join(parts)}")


@dataclass(frozen=True)
class Step:
    id: str
    kind: str
    pool: str
    state: State
    cache_hit: bool
    joined: bool
    attempts: int
    worker: str
    stage: str
    waiting_reason: str
    start_time: datetime | None
    end_time: datetime | None


@dataclass(frozen=True)
class Device:
    serial: str
    farm: str
    soc: str
    """Empty for the built-in emulator, which stands in for any SoC."""
    emulated: bool
    state: Literal["idle", "busy", "unavailable", "gone", "unenrolled", "drained", "quarantined"]
    reason: str
    product: str
    abi: str
    os_build: str
    labels: list[str]
    formats: list[str]
    memory_bytes: int
    readings: DeviceReadings | None
    unfit_to_measure: str


@dataclass(frozen=True)
class Soc:
    name: str
    aliases: list[str]
    htp_version: int
    lpai_version: int
    vtcm_mb: int
    capabilities: list[str]


@dataclass(frozen=True)
class Compiler:
    format: str
    precisions: list[str]
    backends: list[str]
    options: list[str]
    lacks: dict[str, str]


@dataclass(frozen=True)
class Toolchain:
    name: str
    fingerprint: str
    versions: dict[str, str]
    compilers: list[Compiler]


@dataclass(frozen=True)
class CellCounts:
    total: int
    waiting: int
    running: int
    passed: int
    failed: int
    unmeasured: int
    cache_hits: int
    better: int
    same: int
    worse: int
    newly_failing: int
    fixed: int
    added: int
    too_little_data: int


@dataclass(frozen=True)
class Measurements:
    sqnr_db: float | None
    size_bytes: float | None
    delegated_percent: float | None
    partitions: float | None
    latency_ms: float | None
    peak_memory_bytes: float | None
    token_agreement: float | None
    tokens_per_second: float | None
    time_to_first_token_ms: float | None
    agreement: float | None
    cosine: float | None
    accuracy_percent: float | None
    accuracy_drop: float | None
    perplexity_increase: float | None
    estimated_cycles: float | None
    intervals: dict[str, Interval]
    run_latencies_ms: list[float]
    device: str
    emulated: bool
    os_build: str


@dataclass(frozen=True)
class GateResult:
    gate: str
    metric: str
    limit: float
    value: float | None
    outcome: Outcome


@dataclass(frozen=True)
class Change:
    """One metric of a cell, against the baseline's."""

    metric: str
    before: float
    after: float
    verdict: Verdict
    text: str


@dataclass(frozen=True)
class Cell:
    """One model of a batch, for one SoC, at one precision, by one toolchain."""

    model: str
    soc: str
    precision: str
    toolchain: str
    outcome: Outcome
    verdict: Verdict | None
    """None without a baseline."""
    summary: str
    job_id: str
    cache_hit: bool
    carried_over: bool
    measurements: Measurements | None
    gates: list[GateResult]
    changes: list[Change]
    diagnosis: Diagnosis | None
    notices: list[Notice]
    binary: File | None

    def __str__(self) -> str:
        words = ", ".join(filter(None, (self.outcome, self.verdict, self.summary)))
        return printable(f"{self.model}/{self.soc}/{self.precision}: {words}")


@dataclass(frozen=True)
class PlannedCell:
    """What a cell would do."""

    model: str
    soc: str
    precision: str
    toolchain: str
    cached: bool
    steps: list[str]
    problem: str


@dataclass(frozen=True)
class PastCell:
    batch_id: str
    labels: dict[str, str]
    create_time: datetime
    cell: Cell


@dataclass(frozen=True)
class Baseline:
    name: str
    batch_id: str
    suite: str
    labels: dict[str, str]
    save_time: datetime
    cells: int
    pinned_bytes: int
