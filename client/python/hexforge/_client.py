"""The entry point."""

from __future__ import annotations

import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

from hexforge._api import Message, message, seconds
from hexforge._arguments import (
    check_fields,
    names,
    opts_out,
    place,
    share,
    soc_names,
    split_options,
    switched,
    text_labels,
)
from hexforge._batch import Batch
from hexforge._blobs import Blobs
from hexforge._config import load_config
from hexforge._connection import Connection, RefusedError
from hexforge._handle import Remote
from hexforge._inputs import FileFields, Inputs, as_path, path_of
from hexforge._job import Job
from hexforge._plain import plain
from hexforge._progress import Progress
from hexforge._suite import ci_labels, prepare_suite
from hexforge._text import printable
from hexforge.errors import EvictedError, InputError
from hexforge.options import (
    BatchOptions,
    Graph,
    HtpOptions,
    JobOptions,
    LpaiOptions,
    Model,
    PictureOptions,
    ProfileOptions,
    Samples,
    Shapes,
    StrPath,
    TuneOptions,
)
from hexforge.results import Baseline, Device, File, PastCell, PlannedCell, Soc, State, Target, Toolchain

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

# Preflight reads the whole of a model that it has not seen.
_SUBMIT_SECONDS = 30 * 60


class Client:
    """A Hexforge server. It can be shared by threads, and dials on first use.

    With no arguments it finds the server as the command line does: `HEXFORGE_SERVER` and `HEXFORGE_TOKEN`, then the
    file in `HEXFORGE_CONFIG`, then the one that `hexforge up` writes.

    Args:
        address: `host:port`, or `grpcs://host:port` for TLS. A token that was saved for another is not sent to it.
        config: A `client.toml`.
        ca_file: The authorities to trust instead of the system's. It turns TLS on.
        progress: Show progress on stderr. By default, on a terminal and in a notebook.
        patience: For how many seconds without progress a call tries a server that has gone away. `wait` never gives up.
    """

    def __init__(
        self,
        address: str | None = None,
        token: str | None = None,
        *,
        config: StrPath | None = None,
        ca_file: StrPath | None = None,
        progress: bool | None = None,
        patience: float = 60,
    ) -> None:
        given = {"address": address, "token": token, "ca_file": ca_file}
        # Reading it again later must not find another server's, wherever the program has moved to by then.
        file, variables = config and os.path.abspath(os.path.expanduser(config)), dict(os.environ)
        if named := variables.get("HEXFORGE_CONFIG", "").strip():
            variables["HEXFORGE_CONFIG"] = os.path.abspath(os.path.expanduser(named))
        self._connection = Connection(lambda: load_config(file, given, variables), seconds("patience", patience))
        shown = Progress(progress)
        self._remote = Remote(self._connection, Blobs(self._connection, shown), shown)

    def __repr__(self) -> str:
        return f"<hexforge.Client {self.address}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def address(self) -> str:
        return self._connection.config.address

    def close(self) -> None:
        """Jobs and batches go on without it."""
        self._connection.close()

    def compile(
        self,
        model: Model,
        example_inputs: Any = None,
        *,
        socs: str | Soc | Device | Iterable[str | Soc | Device],
        precision: str | None = None,
        tune: bool | TuneOptions = False,
        search_time: float | timedelta | None = None,
        recipe: StrPath | None = None,
        encodings: StrPath | None = None,
        calibration: Samples | None = None,
        pictures: PictureOptions | None = None,
        tokenizer: Any = None,
        shapes: Shapes | None = None,
        validate: bool | None = None,
        inputs: Samples | None = None,
        min_sqnr_db: float | None = None,
        min_agreement: float | None = None,
        min_cosine: float | None = None,
        max_accuracy_drop: float | None = None,
        on: str | Device | None = None,
        profile: bool | ProfileOptions = False,
        debug_accuracy: bool = False,
        name: str | None = None,
        graphs: Mapping[str, Graph] | None = None,
        layer_precisions: Mapping[str, str] | None = None,
        op_precisions: Mapping[str, str] | None = None,
        backend: Literal["htp", "gpu", "lpai"] | None = None,
        require_npu: bool = False,
        estimate: bool = True,
        one_binary: bool = False,
        online_prepare: bool = False,
        direct: bool = False,
        quantize_io: bool = False,
        int32_io: bool = False,
        channels_last: str | Iterable[str] = (),
        pixels: str | Iterable[str] = (),
        repair: bool = True,
        repair_time: float | timedelta | None = None,
        htp: HtpOptions | None = None,
        lpai: LpaiOptions | None = None,
        **options: Unpack[JobOptions],
    ) -> Job:
        """Uploads what the server lacks, submits a compile, and returns without waiting for it.

        Args:
            model: An `nn.Module`, a path, `hf:NAME`, or another kind of `Model`.
            example_inputs: A tensor, a tuple of arguments or a mapping of keywords. A module is exported with them,
                in eval mode. For any other model they fix its shapes, and a check that you ask for or adjust
                runs on them for want of samples.
            socs: Any names in the catalogue, such as `SM8650` or `Snapdragon 8 Gen 3`.
            precision: `fp16` (the default), `8a8w`, `16a8w`, `16a16w`, `16a4w` or `16a4w_block`. `auto` finds the
                cheapest mix of them that passes the check.
            tune: Give each SoC the smallest precision that passes the check: see `Target.trials`.
            search_time: How long `auto` may search on the CPU: seconds, by default 180.
            recipe: The `.recipe.toml` of an earlier search, which gives its binary again.
            encodings: AIMET's `.encodings` for an ONNX model, by which that is quantized.
            calibration: Samples from which to take quantization ranges: arrays, a `DataLoader` or an `.npz`.
                Quantizing needs them, or else the word `example` or `random`.
            pictures: For samples that are a folder of pictures: their `mean` and `std`.
            tokenizer: For samples that are a text, one on each line: a `tokenizer.json`, or one of transformers.
            shapes: By name, the shapes of dynamic inputs. A list of shapes gives the binary a graph for each.
            validate: By default, each binary is checked against the float model on a worker's emulator. True checks it
                on a farm's device, as `on` and `profile` do. False checks nothing.
            inputs: Held-out samples to check on.
            min_sqnr_db: The gate: by default 25 dB for fp16, and 20 dB when quantized.
            min_agreement: The gate for integer and boolean outputs and for a classifier's choice, from 0 to 1.
            min_cosine: The gate for embeddings: the least mean cosine to the float model's.
            max_accuracy_drop: The gate for labelled samples, in percentage points.
            on: `hardware`, `emulator`, a label, a serial or a device.
            profile: Measure it too. Latency needs hardware.
            debug_accuracy: If it misses the gate, compare layer by layer.
            name: What to call the binary. By default, after the file or the module's class.
            graphs: Further models in the same binary, by method name. `model` itself is `forward`.
            layer_precisions: By module or node.
            op_precisions: By operator.
            require_npu: Fail if any operator falls back to the CPU.
            estimate: False leaves out the estimate of its latency, which takes a second compile.
            one_binary: Make one binary that serves all the SoCs.
            quantize_io: Take and give the NPU's integers in place of floats: see `CompileReport.signatures`.
            int32_io: Take and give int32 in place of int64.
            channels_last: The inputs and outputs to make NHWC.
            pixels: The inputs to take as uint8 pixels, with the mean and std of `pictures` folded in.
            repair: False gives the compiler the model as it is, without any rewrite or repair.
            repair_time: How long to search for the nodes at fault, if it fails: seconds, by default 600.
            options: See `JobOptions`.
        """
        request = self._start_job(self.compile, options)
        parts = [("forward", Graph(model, example_inputs, calibration=calibration, inputs=inputs, shapes=shapes))]
        parts += [(key, part if isinstance(part, Graph) else Graph(part)) for key, part in (graphs or {}).items()]
        wishes = {
            "on": place(on),
            "profile": switched(profile),
            "min_sqnr_db": min_sqnr_db,
            "min_agreement": share("min_agreement", min_agreement),
            "min_cosine": min_cosine,
            "max_accuracy_drop": max_accuracy_drop,
            "debug_accuracy": debug_accuracy or None,
        }
        validation = check_fields(validate, wishes, has_inputs=any(part.inputs is not None for _, part in parts))
        layers = [
            {key: layer, "precision": str(choice).lower()}
            for key, choices in (("name", layer_precisions), ("operator", op_precisions))
            for layer, choice in (choices or {}).items()
        ]
        files = Inputs(self._remote.blobs.check_size)
        spec = message(
            "CompileSpec",
            socs=soc_names(socs),
            one_binary=one_binary,
            require_npu=require_npu,
            no_estimate=not estimate,
            repair_time=repair_time,
            search_time=search_time,
            recipe=files.add_optional("recipe", recipe),
            validation=validation,
            no_validate=opts_out(validate),
            tune=switched(tune),
            options={
                "precision": precision and str(precision).lower(),
                "layer_precisions": layers,
                "backend": backend,
                "online_prepare": online_prepare,
                "direct": direct,
                "quantize_io": quantize_io,
                "int32_io": int32_io,
                "channels_last": names(channels_last),
                "pixels": names(pixels),
                "no_repair": not repair,
                "htp": htp,
                "lpai": lpai,
            },
        )
        ways_to_read = files.add_ways_to_read(pictures, tokenizer)
        for key, part in parts:
            spec.graphs.append(message("Graph", name=key, **files.add_graph(part, name=name), **ways_to_read))
        spec.graphs[0].MergeFrom(message("Graph", encodings=files.add_optional("encodings", encodings)))
        request.job.compile.CopyFrom(spec)
        return Job(self._remote, self._submit(request, files).job, files)

    def run(
        self,
        binary: StrPath | Job | Target | File,
        inputs: Samples | None = None,
        *,
        model: Model | None = None,
        example_inputs: Any = None,
        shapes: Shapes | None = None,
        pictures: PictureOptions | None = None,
        tokenizer: Any = None,
        min_sqnr_db: float | None = None,
        min_agreement: float | None = None,
        min_cosine: float | None = None,
        max_accuracy_drop: float | None = None,
        on: str | Device | None = None,
        profile: bool | ProfileOptions = False,
        against: Sequence[StrPath | Job | Target | File] = (),
        soc: str | None = None,
        method: str | None = None,
        direct: bool = False,
        prompt: str | None = None,
        max_new_tokens: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Job:
        """Runs a binary on a device. `Job.outputs()` gives its outputs as arrays.

        Args:
            binary: A `.pte` or an EPContext `.onnx`; or a compile's job or target, whose binary stays on the server.
            inputs: Samples in the order of its inputs, each in its input's shape. By default, random ones.
            model: The float model to compare with. With one there is a gate, and the outputs are not kept.
            against: Other binaries to run in turn with it on the same device, so that their latencies compare.
            soc: For a binary that does not name exactly one SoC.
            method: `forward`, or the only one, by default.
            prompt: For a language model: see `Target.generation`. `tokenizer` is then its own, and `model` its folder.

        The other arguments are those of `compile`.
        """
        request, files = self._start_job(self.run, options), Inputs(self._remote.blobs.check_size)
        for_both = {"on": place(on), "min_agreement": share("min_agreement", min_agreement)}
        validation = {"min_sqnr_db": min_sqnr_db, "profile": switched(profile), "direct": direct}
        validation |= {"min_cosine": min_cosine, "max_accuracy_drop": max_accuracy_drop}
        others = against if isinstance(against, list | tuple) else [against]
        binaries = [_binary_fields(item, files) for item in (binary, *others)]
        graph: dict[str, Any]
        more: dict[str, Any] = {"validation": validation | for_both}
        if prompt is not None or max_new_tokens is not None:
            if prompt is not None and not prompt.strip():
                raise InputError("prompt is empty")
            words, companions = files.add_for_prompt(model, tokenizer)
            generation = {"prompt": prompt, "max_new_tokens": max_new_tokens, "any_agreement": min_agreement == 0}
            more = {"validation": validation, "generation": generation | for_both, "tokenizer": words}
            graph, tokenizer = {"external_data": companions, "inputs": files.add_samples("inputs", inputs, {})}, None
        elif model is not None:
            graph = files.add_graph(Graph(model, example_inputs, inputs=inputs, shapes=shapes))
        elif example_inputs is not None or shapes is not None:
            raise InputError("example_inputs and shapes are for the float model: give `model`, or use `inputs`")
        else:
            graph = {"inputs": files.add_samples("inputs", inputs, {})}
        graph |= files.add_ways_to_read(pictures, tokenizer)
        soc = soc or (binary.soc if isinstance(binary, Target) else None)
        spec = message("RunSpec", binaries=binaries, soc=soc, graph={**graph, "name": method}, **more)
        request.job.run.CopyFrom(spec)
        return Job(self._remote, self._submit(request, files).job, files)

    def llm(
        self,
        model: StrPath | Any,
        tokenizer: Any = None,
        *,
        socs: str | Soc | Device | Iterable[str | Soc | Device],
        mode: Literal["hybrid", "kv"] | None = None,
        prefill_len: int | None = None,
        context_len: int | None = None,
        precision: str | None = None,
        shards: int | None = None,
        calibration: StrPath | None = None,
        validate: bool | None = None,
        prompt: str | None = None,
        max_new_tokens: int | None = None,
        min_agreement: float | None = None,
        inputs: StrPath | None = None,
        max_perplexity_increase: float | None = None,
        on: str | Device | None = None,
        **options: Unpack[JobOptions],
    ) -> Job:
        """Submits a language model's export.

        Args:
            model: A folder in Hugging Face's or Meta's layout; a name on the hub, if huggingface_hub is installed; or
                a model of transformers, with its `tokenizer`.
            precision: `16a8w`, `16a4w` or `16a4w_block`. By default, ExecuTorch's recipe for the model.
            calibration: A file of text like the model's real input.
            validate: By default, a few tokens of each binary are checked against the float model on a worker's
                emulator: see `Target.generation`. True uses a farm's device, as `on` does. False checks nothing.
            min_agreement: The gate: the share of tokens, from 0 to 1, that must be the float model's. 0.5 by default.
            inputs: A file of held-out text, on which the emulator measures `Target.perplexity`.
            max_perplexity_increase: The gate for that, in percent. 50 by default.
        """
        request, files = self._start_job(self.llm, options), Inputs(self._remote.blobs.check_size)
        trial = {"prompt": prompt, "max_new_tokens": max_new_tokens, "on": place(on)}
        generation = check_fields(validate, trial | {"min_agreement": share("min_agreement", min_agreement)})
        spec = message(
            "LlmSpec",
            socs=soc_names(socs),
            mode=mode,
            prefill_len=prefill_len,
            context_len=context_len,
            precision=precision and str(precision).lower(),
            shards=shards,
            calibration=files.add_optional("calibration", calibration),
            inputs=files.add_optional("inputs", inputs),
            max_perplexity_increase=max_perplexity_increase,
            generation=generation and generation | {"any_agreement": min_agreement == 0},
            no_validate=opts_out(validate),
        )
        spec.files.extend(message("File", **file) for file in files.add_language_model(model, tokenizer))
        request.job.llm.CopyFrom(spec)
        # The files' names say nothing of which model it is.
        title = printable(str(model) if as_path(model) else type(model).__name__)
        request.job.labels["model"] = request.job.labels.get("model") or " ".join(title.split())[-200:]
        return Job(self._remote, self._submit(request, files).job, files)

    def batch(self, suite: StrPath | Mapping[str, Any], **options: Unpack[BatchOptions]) -> Batch:
        """Submits a suite, and returns without waiting for it.

        Args:
            suite: A YAML file, or the same as a mapping, whose paths start at the working directory.
            options: See `BatchOptions`.
        """
        fields, request_id, files = self._start_batch(suite, options)
        request = message("SubmitBatchRequest", **fields, request_id=request_id)
        return Batch(self._remote, self._submit(request, files).batch)

    def plan_batch(self, suite: StrPath | Mapping[str, Any], **options: Unpack[BatchOptions]) -> list[PlannedCell]:
        """A dry run of `batch`: what is cached, and what would run."""
        fields, _, files = self._start_batch(suite, options)
        self._remote.blobs.upload(files.files)
        parts = self._connection.read_all(message("PlanBatchRequest", **fields))
        return [plain(PlannedCell, cell) for part in parts for cell in part.cells]

    def get_job(self, id: str) -> Job:
        """Re-attaches to a job, whoever submitted it."""
        return Job(self._remote, self._connection.ask(message("GetJobRequest", id=id)).job)

    def get_batch(self, id: str) -> Batch:
        return Batch(self._remote, self._connection.ask(message("GetBatchRequest", id=id)).batch)

    def jobs(
        self,
        *,
        state: State | None = None,
        soc: str | None = None,
        submitter: str | None = None,
        labels: Mapping[str, str] | None = None,
        limit: int | None = 50,
    ) -> list[Job]:
        """The newest first. A `limit` of None gives all."""
        request = message("ListJobsRequest", state=state, soc=soc, submitter=submitter, labels=text_labels(labels))
        return [Job(self._remote, job) for job in self._list(request, "jobs", limit)]

    def batches(self, *, suite: str | None = None, limit: int | None = 50) -> list[Batch]:
        """The newest first."""
        listed = self._list(message("ListBatchesRequest", suite=suite), "batches", limit)
        return [Batch(self._remote, batch) for batch in listed]

    def history(self, suite: str, model: str, soc: str, precision: str, *, limit: int | None = 50) -> list[PastCell]:
        """What came of one cell in every batch of its suite, the newest first."""
        request = message("ListCellHistoryRequest", suite=suite, model=model, soc=soc, precision=precision)
        return [plain(PastCell, entry) for entry in self._list(request, "entries", limit)]

    def baselines(self) -> list[Baseline]:
        return [plain(Baseline, item) for item in self._list(message("ListBaselinesRequest"), "baselines", None)]

    def delete_baseline(self, name: str) -> None:
        self._connection.ask(message("DeleteBaselineRequest", name=name))

    def devices(self) -> list[Device]:
        """Those of every farm, usable or not."""
        return [plain(Device, device) for device in self._connection.ask(message("ListDevicesRequest")).devices]

    def socs(self) -> list[Soc]:
        """All that can be compiled for, with or without a device."""
        return [plain(Soc, soc) for soc in self._connection.ask(message("ListSocsRequest")).socs]

    def toolchains(self) -> list[Toolchain]:
        """The default first."""
        listed = self._connection.ask(message("ListToolchainsRequest"))
        ordered = sorted(listed.toolchains, key=lambda toolchain: toolchain.name != listed.default_toolchain)
        return [plain(Toolchain, toolchain) for toolchain in ordered]

    def _list(self, request: Message, items: str, limit: int | None) -> Iterable[Message]:
        if limit is not None and limit < 0:
            raise InputError(f"limit cannot be {limit}: None gives all")
        request.page_size = min(limit or 1000, 1000)
        return itertools.islice(self._connection.pages(request, items), limit)

    def _start_job(self, method: Callable[..., Job], options: Mapping[str, Any]) -> Message:
        """Called before any model is exported or hashed, so that a wrong option is refused at once."""
        fields, request_id = split_options(options, JobOptions, inspect.signature(method).parameters)
        return message("SubmitJobRequest", job=fields, request_id=request_id)

    def _start_batch(self, suite: object, options: Mapping[str, Any]) -> tuple[dict[str, Message], str, Inputs]:
        fields, request_id = split_options(options, BatchOptions, ())
        # A CI variable that is not set must not turn the comparison off.
        for key in ("baseline", "save_baseline"):
            if options.get(key) is not None and not str(options[key]).strip():
                raise InputError(f"{key} needs a name")
        fields["labels"] = ci_labels() | fields["labels"]
        if isinstance(fields.get("toolchains"), str):
            fields["toolchains"] = [fields["toolchains"]]
        files, checked = Inputs(self._remote.blobs.check_size), message("BatchOptions", **fields)
        return {"suite": prepare_suite(self._connection, suite, files), "options": checked}, request_id, files

    def _submit(self, request: Message, files: Inputs) -> Message:
        self._remote.blobs.upload(files.files)
        try:
            return self._connection.ask(request, _SUBMIT_SECONDS)
        except (RefusedError, EvictedError) as error:
            if isinstance(error, RefusedError) and error.code != "FAILED_PRECONDITION":
                raise
        # Reading an input may be what shows the server that its copy is corrupt.
        self._remote.blobs.upload(files.files)
        return self._connection.ask(request, _SUBMIT_SECONDS)


def _binary_fields(binary: object, files: Inputs) -> FileFields:
    if isinstance(binary, Job):
        targets = binary.wait().targets
        if len(targets) > 1:
            raise InputError(f"job {binary.id} has several SoCs: choose one, as in job[{targets[0].soc!r}]")
        binary = targets[0]
    if isinstance(binary, Target):
        if binary.binary is None:
            raise InputError(f"the target {binary.soc} has no binary: it is {binary.state}. Call wait() on its job")
        binary = binary.binary
    return vars(binary) if isinstance(binary, File) else files.add_file(path_of("binary", binary))
