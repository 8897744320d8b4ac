"""Programs as tapes of integers, and the C interpreter that is the same for all of them.

A tape has runs of one operation: its code, a count, and the registers of each one's operands. The
results go to consecutive registers. Runs make it several times as fast as single instructions.
"""

import ctypes
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from lagrange_control.codegen.graph import Node
from lagrange_control.dynamics.compiled.cache import cached
from lagrange_control.dynamics.compiled.compiler import system_compiler
from lagrange_control.tracing.array import OPERATIONS
from lagrange_control.tracing.printing import FLUSHED
from lagrange_control.tracing.trace import Program

_CODES = {name: code for code, name in enumerate([*OPERATIONS, "if", "store"])}
_INTERPRETER = """#include <math.h>
typedef struct {{ const int *tape; double *registers; }} Job;
void run(const Job *job) {{
  const int *restrict p = job->tape;
  double *r = job->registers, *out = r + *p++;
  for (;;) {{
    int code = *p++, count = *p++;
    switch (code) {{
{cases}
    case {skip}: if (r[p[0]] == 0) {{ out += p[1]; p += count; }} p += 2; break;
    default: for (; count--; p += 2) r[p[0]] = {stored}; return;
    }}
  }}
}}
"""


@cache
def interpreter() -> "Future[Any]":
    """`run(job)`, which a thread builds once for each user. Without a compiler, it fails."""

    def build() -> Any:
        cases = []
        for name, (_, text) in OPERATIONS.items():
            arity = sum(f"{{{k}}}" in text for k in range(3))
            loads = "".join(f"double {x} = r[*p++]; " for x in "abc"[:arity])
            loop = f"while (count--) {{ {loads}*out++ = {text.format(*'abc')}; }}"
            cases.append(f"    case {_CODES[name]}: {loop} break;")
        stored = FLUSHED.format("r[p[1]]")
        source = _INTERPRETER.format(cases="\n".join(cases), skip=_CODES["if"], stored=stored)
        compiler = system_compiler()
        return cached(
            repr((source, compiler)),
            lambda path: compiler.build([source], path, ["-fno-math-errno"]),
            lambda path: ctypes.PyDLL(str(path)).run,  # it keeps the GIL, which is slow to get back
        )

    return ThreadPoolExecutor(1).submit(build)


class Tape:
    """Its own `registers`, constants first, lie from `start` on, beyond the memory."""

    def __init__(self, program: Program, start: int) -> None:
        read = [x for node in program.nodes for x in node.operands] + [*program.stores.values()]
        constants = list(dict.fromkeys(x for x in read if not isinstance(x, Node)))
        self._places: dict[Node | float, int] = {x: k for k, x in enumerate(constants, start)}
        self._places |= {x: x.order for x in read if isinstance(x, Node) and x.operator == "input"}
        self._next = start + len(constants)
        self._words, open_branches = [self._next], []
        for is_mark, nodes in groupby(program.nodes, lambda node: node.operator in ("if", "end")):
            for node in nodes if is_mark else ():
                if node.operator == "if":
                    self._words += [_CODES["if"], 0, self._places[node.operands[0]], 0]
                    open_branches.append((len(self._words), self._next))
                else:
                    word, register = open_branches.pop()
                    self._words[word - 3] = len(self._words) - word
                    self._words[word - 1] = self._next - register
            self._add_runs(list(nodes))
        self._words += [_CODES["store"], len(program.stores)]
        self._words += [k for index, x in program.stores.items() for k in (index, self._places[x])]
        self.words = np.array(self._words, dtype=np.intc)
        self.registers = np.zeros(self._next - start)
        self.registers[: len(constants)] = constants
        del self._words, self._places

    def _add_runs(self, nodes: list[Node]) -> None:
        """Each run has all that can be done next, of the operation that has the most."""
        waits, readers = dict.fromkeys(nodes, 0), defaultdict(list)
        ready: dict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            for operand in filter(waits.__contains__, node.operands):
                waits[node] += 1
                readers[operand].append(node)
            if not waits[node]:
                ready[node.operator].append(node)
        while ready:
            run = ready[name := max(ready, key=lambda name: len(ready[name]))]
            for node in run:  # which grows meanwhile
                for reader in readers[node]:
                    waits[reader] -= 1
                    if not waits[reader]:
                        ready[reader.operator].append(reader)
            self._words += [_CODES[name], len(ready.pop(name))]
            for node in run:
                self._words += [self._places[x] for x in node.operands]
                self._places[node] = self._next
                self._next += 1
