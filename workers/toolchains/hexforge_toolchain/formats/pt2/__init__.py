"""`.pt2` models, which `torch.export` writes."""
