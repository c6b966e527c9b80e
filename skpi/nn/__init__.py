"""The built-in network, and the engine that trains any skorch net."""

from ._batches import TensorRows
from ._engine import train
from ._layout import Layout
from ._member import Member
from ._objective import Objective
from ._predictor import Predictor, float64_copy, run_module
from ._prepare import NetRecipe, as_net, layout_of, validation_cv
from ._seeding import seeded
from ._soap import SOAP
from ._stack import stack_modules
from ._tabular import TabularNet
from ._tabular_mlp import TabularMLP

__all__ = [
    "SOAP",
    "Layout",
    "Member",
    "NetRecipe",
    "Objective",
    "Predictor",
    "TabularMLP",
    "TabularNet",
    "TensorRows",
    "as_net",
    "float64_copy",
    "layout_of",
    "run_module",
    "seeded",
    "stack_modules",
    "train",
    "validation_cv",
]
