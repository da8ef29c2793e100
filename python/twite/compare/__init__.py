"""`twite-compare`: times models by runtimes by processors by precisions, and checks the answers.

docs/benchmarking.md is the manual. The interfaces are the command and its results file; the modules
here are private. Workers import them in environments that have only NumPy and one peer.
"""
