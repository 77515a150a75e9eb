"""Asks the retention policy what to keep, before and after solving, and carries out its plans."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from livesvm.machine.call import Call
from livesvm.machine.machine import Machine
from livesvm.machine.view import MachineView
from livesvm.retention import Plan
from livesvm.store import Batch


class Update(NamedTuple):
    """Rows that one call learned; that it forgot, or the policy dropped; and that merging did away with."""

    admitted: int
    dropped: int
    merged: int


def learn_within_policy(machine: Machine, batch: Batch, call: Call, put: Callable[[Batch, Call], object]) -> Update:
    """`put` stores a piece of the batch in the machine."""
    count, step = len(batch.weight), None if call.retention is None else call.retention.largest_batch()
    if step is None or count <= step:
        if count:
            put(batch, call)
        return settle_within_policy(machine, call, prune=True)

    # Corrections go first, before a piece can merge their rows away.
    order = np.argsort(machine.store.replaced_by(batch) < 0, kind="stable")
    labels = machine.ledger.labels[batch.label]
    updates = []
    for start in range(0, count, step):
        piece = order[start : start + step]
        put(batch.take(piece)._replace(label=machine.number_labels(labels[piece], call.undo)), call)
        updates.append(settle_within_policy(machine, call, prune=True))
    return Update(*map(sum, zip(*updates, strict=True)))


def settle_within_policy(machine: Machine, call: Call, prune: bool) -> Update:
    """Solve the machine. Without `prune`, as when forgetting, the policy is not asked what the margin needs."""
    policy, arrived = call.retention, len(machine.pending)
    name = None if policy is None else type(policy).__name__
    if name != machine.policy:
        _lift_old_policy(machine, call)
        machine.policy = name
    if policy is None:
        machine.settle(call)
        return Update(arrived, 0, 0)

    call.undo.attributes(machine)
    store, latest = machine.store, machine.ledger.latest.copy()
    np.maximum.at(latest, store.label[machine.pending], store.arrival[machine.pending] + 1.0)
    machine.ledger = machine.ledger._replace(latest=latest)

    view = MachineView(machine, call)
    plan, new = policy.screen(view), view.slots[view.is_new]
    waits = np.zeros(len(new), bool) if plan.wait is None else _per_row(plan.wait, view, bool)[view.is_new]
    if (waits != store.waiting[new]).any():
        machine.hold_back(new, waits, call)
    dropped, merged = _carry_out(plan, view, machine, call)
    turned_away = [np.asarray(mask)[view.is_new] for mask in (plan.expire, plan.discard) if mask is not None]
    admitted = len(new) - int(np.count_nonzero(np.any([waits, *turned_away], axis=0)))
    machine.settle(call)

    if prune:
        view = MachineView(machine, call)
        later = _carry_out(plan := policy.prune(view), view, machine, call)
        if any(later) or plan.factors is not None:
            machine.settle(call)
        dropped, merged = dropped + later[0], merged + later[1]
    return Update(admitted, dropped, merged)


def _lift_old_policy(machine: Machine, call: Call) -> None:
    call.undo.attributes(machine)
    if machine.policy is not None:
        held = machine.store.held()
        machine.reweigh(held, np.ones(len(held)), call)
        machine.hold_back(held[machine.store.waiting[held]], False, call)
    machine.memory = {}


def _per_row(values: np.ndarray, view: MachineView, kind: type) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != (len(view),) or not np.can_cast(values.dtype, kind, "same_kind"):
        raise ValueError(
            f"A plan needs one {kind.__name__} for each of {len(view)} rows, not {values.dtype}{values.shape}."
        )
    return values


def _carry_out(plan: Plan, view: MachineView, machine: Machine, call: Call) -> tuple[int, int]:
    """Returns the numbers of rows dropped and merged away."""
    call.undo.attributes(machine)
    store, before = machine.store, machine.store.count
    for mask, still_counted in ((plan.expire, False), (plan.discard, True)):
        if mask is not None:
            slots = view.slots[_per_row(mask, view, bool)]
            if len(slots := slots[store.alive[slots]]):
                machine.drop(slots, call, still_counted)
    dropped = before - store.count

    if plan.factors is not None:
        alive = store.alive[view.slots]
        factors = _per_row(plan.factors, view, float)[alive]
        if not ((factors > 0) & (factors < np.inf)).all():
            raise ValueError("A plan's factors must be finite and above zero. Expire a row to give it no weight.")
        machine.reweigh(view.slots[alive], factors, call)
    if plan.merge is not None:
        view.require_features()
        groups = _per_row(plan.merge, view, int)
        rows = ((groups >= 0) & store.alive[view.slots] & (store.weight[view.slots] > 0)).nonzero()[0]
        _, group_of, sizes = np.unique(groups[rows], return_inverse=True, return_counts=True)
        rows = rows[sizes[group_of] > 1]
        _, first, group_of = np.unique(groups[rows], return_index=True, return_inverse=True)
        if (view.classes[rows] != view.classes[rows[first]][group_of]).any():
            raise ValueError("A plan may merge rows only within one class.")
        if len(rows):
            machine.merge(view.slots[rows], group_of, call)
    if plan.memory is not None:
        machine.memory = machine.memory | plan.memory
    return dropped, before - store.count - dropped
