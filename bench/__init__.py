"""Twite's benchmarks, beside ONNX Runtime. Run `make bench ARGS=--help`."""
