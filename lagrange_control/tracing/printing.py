"""A program as a C function, which is C++ too and needs only <math.h>."""

import math

from lagrange_control.codegen.graph import Node
from lagrange_control.tracing.array import OPERATIONS
from lagrange_control.tracing.trace import Program

# The filters of a resting arm decay into subnormal numbers, with which a processor is far slower.
FLUSHED = "fabs({0}) < 1e-200 ? 0 : {0}"


def c_function(name: str, program: Program) -> list[str]:
    """The lines of `void name(double *m)`, where m is the memory."""
    outliving = _outliving(program)
    lines = [f"void {name}(double *m) {{", *(f"  double t{k} = 0;" for k in sorted(outliving))]
    depth = 1
    for node in program.nodes:
        operands = [_text(x) for x in node.operands]
        depth -= node.operator == "end"
        if node.operator in ("if", "end"):
            line = "if ({} != 0) {{".format(*operands) if operands else "}"
        else:
            declaration = "" if node.order in outliving else "const double "
            line = f"{declaration}t{node.order} = {OPERATIONS[node.operator].c.format(*operands)};"
        lines.append("  " * depth + line)
        depth += node.operator == "if"
    stores = (f"  m[{k}] = {FLUSHED.format(_text(x))};" for k, x in program.stores.items())
    return [*lines, *stores, "}"]


def c_number(value: float) -> str:
    """A literal that reads back exactly, and can stand as any operand."""
    text = "NAN" if math.isnan(value) else repr(float(value)).replace("inf", "INFINITY")
    return f"({text})" if text.startswith("-") else text


def _text(x: Node | float) -> str:
    if not isinstance(x, Node):
        return c_number(x)
    return f"m[{x.name}]" if x.operator == "input" else f"t{x.order}"


def _outliving(program: Program) -> set[int]:
    """The results of a branch's side, which are read after its end."""
    blocks: list[list[Node]] = [[]]
    ended: set[object] = set()
    read = [x for x in program.stores.values() if isinstance(x, Node)]
    for node in program.nodes:
        read += [x for x in node.operands if isinstance(x, Node) and x in ended]
        if node.operator == "if":
            blocks.append([])
        elif node.operator == "end":
            ended.update(blocks.pop())
        else:
            blocks[-1].append(node)
    return {x.order for x in read if x in ended}
