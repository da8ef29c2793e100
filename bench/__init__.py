"""Twite's benchmarks, beside ONNX Runtime and PyTorch. Run `make bench ARGS=--help`."""
