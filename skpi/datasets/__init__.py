"""Synthetic data whose true quantiles are known. This does not import torch."""

from ._kabir import kabir_quantiles, make_kabir

__all__ = ["kabir_quantiles", "make_kabir"]
