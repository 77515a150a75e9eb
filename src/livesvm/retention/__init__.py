"""Policies that tell an estimator which rows to admit, keep, reweigh or merge. docs/retention.md compares them."""

from livesvm.retention.age import Decay, Window
from livesvm.retention.budget import Budget
from livesvm.retention.density import DensityKKT
from livesvm.retention.fuzzy import FuzzyKKT
from livesvm.retention.margin import Hypersphere, KKTFilter, MarginFilter, Reserve, SupportVectors
from livesvm.retention.policy import Plan, Policy, View

__all__ = [
    "Budget",
    "Decay",
    "DensityKKT",
    "FuzzyKKT",
    "Hypersphere",
    "KKTFilter",
    "MarginFilter",
    "Plan",
    "Policy",
    "Reserve",
    "SupportVectors",
    "View",
    "Window",
]
