"""Where the language meets the exchange: expressions, evaluated on one block."""

from .evaluator import Evaluator

__all__ = ["Evaluator"]
