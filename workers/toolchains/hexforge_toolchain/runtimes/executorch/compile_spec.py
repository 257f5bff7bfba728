"""Turns a task's SoCs and options into ExecuTorch's compile spec."""

from typing import Any

from executorch.backends.qualcomm.serialization import qc_schema
from executorch.backends.qualcomm.serialization.qc_schema_serialize import flatbuffer_to_option, option_to_flatbuffer
from executorch.backends.qualcomm.utils.constants import QCOM_QNN_COMPILE_SPEC
from executorch.backends.qualcomm.utils.utils import (
    generate_gpu_compiler_spec,
    generate_htp_compiler_spec,
    generate_lpai_compiler_spec,
)
from executorch.exir.backend.compile_spec_schema import CompileSpec

from hexforge_toolchain.messages import LpaiOptions, Options, Soc, TaskError


def build(socs: list[Soc], options: Options, **fields: bool) -> list[Any]:
    """`fields` are more of QnnExecuTorchOptions. A SoC's facts come from the catalogue, not from ExecuTorch's table."""
    backend = _backend_options(options)
    infos = [_soc_info(soc, options) for soc in socs]
    spec = qc_schema.QnnExecuTorchOptions(infos[0], backend, **fields)
    spec.log_level = qc_schema.QnnExecuTorchLogLevel.kLogLevelError
    spec.online_prepare = options.online_prepare
    if len(socs) > 1:
        spec.target_options = qc_schema.QnnExecuTorchTargetOptions(
            targets=[qc_schema.QnnExecuTorchTarget(info, [backend]) for info in infos],
            # Compressed weights cannot be shared between SoCs.
            fcb_reference_weight_sharing=not options.dlbc,
        )
    return [CompileSpec(QCOM_QNN_COMPILE_SPEC, option_to_flatbuffer(spec))]


def verbose(spec: list[Any]) -> list[Any]:
    """The same at the log level at which the compiler prints its memory figures. A binary must not keep it."""
    fields = flatbuffer_to_option(spec[0].value)
    fields.log_level = qc_schema.QnnExecuTorchLogLevel.kLogLevelInfo
    return [CompileSpec(QCOM_QNN_COMPILE_SPEC, option_to_flatbuffer(fields))]


def gpu_stand_in() -> list[Any]:
    """The spec under which a graph for the GPU is built. An online-prepare graph is the same for every backend.

    On x86, libQnnGpu starts only in a tuning mode that ExecuTorch cannot ask for.
    """
    return build([Soc("SM8650", 57, 75, 8)], Options.from_json({"onlinePrepare": True}, graphs=1))


def _soc_info(soc: Soc, options: Options) -> Any:
    try:
        model, architecture = qc_schema.QcomChipset(soc.id), qc_schema.HtpArch(soc.htp_version)
        lpai = qc_schema.LpaiInfo(qc_schema.LpaiHardwareVersion(soc.lpai_version)) if options.lpai else None
    except ValueError as error:
        raise TaskError(
            "soc_unknown_to_sdk",
            f"This ExecuTorch has no entry for {soc.name} (QNN id {soc.id}, HTP v{soc.htp_version}).",
            "Use a newer toolchain, or compile the model from ONNX, which takes any id that QNN knows.",
        ) from error
    return qc_schema.SocInfo(model, qc_schema.HtpInfo(architecture, options.vtcm_mb or soc.vtcm_mb), lpai)


def _backend_options(options: Options) -> Any:
    if options.gpu:
        return generate_gpu_compiler_spec(precision=qc_schema.QnnExecuTorchGpuPrecision.kGpuPrecisionFp16)
    return _lpai_options(options.lpai, direct=options.direct) if options.lpai else _htp_options(options)


def _lpai_options(lpai: LpaiOptions, *, direct: bool) -> Any:
    return generate_lpai_compiler_spec(
        fps=lpai.fps,
        ftrt_ratio=lpai.ftrt_ratio,
        client_perf_type=qc_schema.QnnExecuTorchLpaiClientPerf["kRealTime" if lpai.real_time else "kNonRealTime"],
        affinity=qc_schema.QnnExecuTorchLpaiCoreAffinity["kHard" if lpai.hard_affinity else "kSoft"],
        core_selection=lpai.core_selection,
        target_env=qc_schema.QnnExecuTorchLpaiTargetEnv["kAdsp" if direct else "kArm"],
    )


def _htp_options(options: Options) -> Any:
    mode = "kHtp" + options.performance_mode.title().replace("_", "")
    backend = generate_htp_compiler_spec(
        use_fp16=options.precision == "fp16",
        use_dlbc=options.dlbc,
        use_multi_contexts=options.shared_spill_fill,
        use_weight_sharing=options.weight_sharing,
        use_slc_allocator=options.slc_allocator,
        use_graph_splitting=options.graph_splitting,
        htp_performance_mode=qc_schema.QnnExecuTorchHtpPerformanceMode[mode],
    )
    backend.htp_options.use_conv_hmx = options.conv_hmx
    backend.htp_options.use_fold_relu = options.fold_relu
    return backend
