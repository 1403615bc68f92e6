"""Transforms of raw counts to a log scale, as scikit-learn transformers that are frozen by `fit`."""

from countclass.transforms._transformers import VST, CountTransformer, LogCPM, RLog, Voom

__all__ = ["VST", "CountTransformer", "LogCPM", "RLog", "Voom"]
