"""Choosing settings, with the solutions that the choice has already paid for."""

from livesvm.selection.risk import RiskBound, StructuralRiskSearch, leave_one_out, risk_bound
from livesvm.selection.search import WarmSearchCV

__all__ = ["RiskBound", "StructuralRiskSearch", "WarmSearchCV", "leave_one_out", "risk_bound"]
