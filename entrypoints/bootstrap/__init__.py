"""The only package that imports adapters. Each module builds the adapters of one area.

An adapter that not every command needs is imported inside the function that builds it.
"""
