"""Instruction scheduling: an order of statements that spills fewer registers.

A compiler keeps close to the order that it is given. The recursions work body by body, and so
leave many values half used. Finishing with each while it is in a register saves about a tenth.
"""

from collections import defaultdict

from lagrange_control.codegen.listing import Statement

_REGISTERS = 14


def schedule(statements: list[Statement]) -> list[Statement]:
    """The given order, except that a statement goes early if it frees as much as it takes."""
    reads = [dict.fromkeys(statement.reads) for statement in statements]
    made = {statement.target for statement in statements}
    waiting = [len(made.intersection(variables)) for variables in reads]
    readers: dict[str | int, set[int]] = defaultdict(set)  # those that are still to come
    for index, variables in enumerate(reads):
        for variable in variables:
            readers[variable].add(index)
    held: dict[str | int, None] = {}  # in registers, the least recently used first
    order: dict[int, None] = {}

    def gain(index: int) -> float:
        present = [variable for variable in reads[index] if variable in held]
        freed = sum(len(readers[variable]) == 1 for variable in present)
        freed -= isinstance(statements[index].target, str)
        return min(freed - 0.3 * (len(reads[index]) - len(present)), 1) if freed >= 0 else -99

    for earliest in range(len(statements)):
        while earliest not in order:
            ready = {
                index for variable in held for index in readers[variable] if not waiting[index]
            }
            chosen = max(sorted({earliest, *ready}), key=gain)
            order[chosen] = None
            for used in (*reads[chosen], statements[chosen].target):
                readers[used].discard(chosen)
                held.pop(used, None)
                if readers[used]:
                    held[used] = None
            for index in readers[statements[chosen].target]:
                waiting[index] -= 1
            held = dict.fromkeys(list(held)[-_REGISTERS:])
    return [statements[index] for index in order]
