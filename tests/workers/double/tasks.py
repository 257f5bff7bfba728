"""Stands in for hexforge_toolchain.tasks: it runs the input `model.py`, as loading a real model can run code."""


def warm():
    pass


def run(task, inputs, outputs, set_stage, *, again):
    scope = {"task": task, "inputs": inputs, "outputs": outputs, "set_stage": set_stage, "again": again, "result": {}}
    exec((inputs / "model.py").read_text(), scope)
    return scope["result"]
