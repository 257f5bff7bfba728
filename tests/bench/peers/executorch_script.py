"""What a user would run by hand: MODEL.pt2 OUT SOC[,SOC...] PRECISION SAMPLES.npz [check].

It imports once, quantizes and exports once, and then lowers for each SoC. As Hexforge does, it holds the middle
sample out of calibration, and checks on that.
"""

import copy
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from executorch.backends.qualcomm.serialization.qc_schema import QcomChipset
from executorch.backends.qualcomm.utils.utils import (
    generate_htp_compiler_spec,
    generate_qnn_executorch_compiler_spec,
    to_edge_transform_and_lower_to_qnn,
)


def quantized(program: Any, precision: str, samples: list[Any]) -> Any:
    from executorch.backends.qualcomm.quantizer.quantizer import QnnQuantizer, QuantDtype
    from torchao.quantization.pt2e import MinMaxObserver
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    quantizer = QnnQuantizer()
    quantizer.set_default_quant_config(
        QuantDtype[f"use_{precision}"],
        is_conv_per_channel=True,
        is_linear_per_channel=True,
        act_observer=MinMaxObserver,
    )
    observed = prepare_pt2e(program.module(check_guards=False), quantizer)
    with torch.no_grad():
        for sample in samples:
            observed(sample)
    return torch.export.export(convert_pt2e(observed), tuple(samples[:1]))


def check(binary: str, sample: Any, golden: Any) -> None:
    from executorch.runtime import Runtime

    program = Runtime.get().load_program(binary)
    (found,) = program.load_method("forward").execute([sample])
    if (sqnr := 20 * torch.log10(golden.norm() / (golden - found).norm())) < 20:
        sys.exit(f"The SQNR is {sqnr} dB")


def main(model: str, out: str, socs: str, precision: str, calibration: str, checked: str = "") -> None:
    program = torch.export.load(model)
    if precision != "fp16":
        samples = list(torch.from_numpy(np.load(calibration)["x"]).split(1))
        held_out = samples.pop(len(samples) // 2)
        golden = program.module(check_guards=False)(held_out).detach() if checked else None
        program = quantized(program, precision, samples)
    names = socs.split(",")
    for soc in names:
        backend = generate_htp_compiler_spec(use_fp16=precision == "fp16")
        spec = generate_qnn_executorch_compiler_spec(QcomChipset[soc], backend)
        # Lowering changes the program that it is given.
        edge = to_edge_transform_and_lower_to_qnn(program if soc == names[-1] else copy.deepcopy(program), None, spec)
        (Path(out) / soc).mkdir(parents=True)
        edge.to_executorch().save(f"{out}/{soc}/model.pte")
        if checked:
            check(f"{out}/{soc}/model.pte", held_out, golden)


if __name__ == "__main__":
    main(*sys.argv[1:])
