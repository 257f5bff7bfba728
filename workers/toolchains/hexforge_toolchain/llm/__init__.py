"""Language models, on the static-LLM code in ExecuTorch's wheel. `tasks`, `check` and `runner` are its interface."""
