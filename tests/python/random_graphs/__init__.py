"""Seeded ONNX graphs, and the comparisons that test_random_graphs.py makes on them.

`graph` is what a graph is built with, and says how its numbers stay well conditioned. `generate`
strings together families of operators, which have a module for each subject. `runs` and `gradients`
compare.
"""
