"""Calls each runtime's own converter or quantizer. These modules run in children.

A function takes the source's path, the path to write, and that of a file of sample inputs.
"""
