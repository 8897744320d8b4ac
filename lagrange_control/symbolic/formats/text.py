"""A derivation as sections, those as plain text, and the printing that every format shares."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from lagrange_control.errors import SingularError
from lagrange_control.progress import progress
from lagrange_control.symbolic.algebra import is_short
from lagrange_control.symbolic.lagrangian import LagrangianSystem
from lagrange_control.symbolic.names import identifier
from lagrange_control.symbolic.numeric import parameter_symbols

_MOST_TO_REPEAT = 600  # operations. A longer T or L only repeats M and V.
_RULES = {
    "T": (
        "T = qd' (Jr + sum of m Jv' Jv + Jw' R I R' Jw) qd/2 = qd' M qd/2",
        r"T = \tfrac12\,\dot q^\top\Big(J_r + \sum_{\text{links}} m\,J_v^\top J_v + J_w^\top "
        r"R\,I\,R^\top J_w\Big)\dot q = \tfrac12\,\dot q^\top M\,\dot q",
    ),
    "M": (
        "M[i,j] = d2L/(dqd[i] dqd[j])",
        r"M_{i,j} = \frac{\partial^2 L}{\partial\dot q_i\,\partial\dot q_j}",
    ),
    "Gamma": (
        "Gamma[i,j,k] = (dM[i,j]/dq[k] + dM[i,k]/dq[j] - dM[j,k]/dq[i])/2",
        r"\Gamma_{i,j,k} = \frac12\left(\frac{\partial M_{i,j}}{\partial q_k} + \frac{"
        r"\partial M_{i,k}}{\partial q_j} - \frac{\partial M_{j,k}}{\partial q_i}\right)",
    ),
    "C": ("C[i,j] = sum of Gamma[i,j,k] qd[k]", r"C_{i,j} = \sum_k \Gamma_{i,j,k}\,\dot q_k"),
    "g": ("g[i] = dV/dq[i]", r"g_i = \frac{\partial V}{\partial q_i}"),
}
_MOST_TO_SORT = 400  # operations. Sorting the terms is most of the cost of printing.
_WIDTH = 100


@dataclass(frozen=True)
class Name:
    """A part of the equations, such as M[1,2], in both notations."""

    text: str
    latex: str
    indices: tuple[int, ...] = ()


Results = list[tuple[Name | sympy.Expr, sympy.Expr]]


@dataclass(frozen=True)
class Section:
    """A heading, a sentence, the rule that is applied (as text and as LaTeX), and its results.

    An empty list of results means that all are zero, and None that they are not listed.
    """

    title: str
    remark: str
    rule: tuple[str, str] | None
    results: Results | None
    whole: tuple[tuple[str, sympy.Matrix], ...] = ()  # the same as matrices, with LaTeX names


def preface(equations: LagrangianSystem, digits: int) -> list[str]:
    """What a reader must know before using the formulas."""
    first = f"Entries that are not listed are zero. Numbers are shown to {digits} digits."
    return [first, *equations.notes]


def symbol_table(equations: LagrangianSystem) -> list[tuple[list[sympy.Symbol], float | None, str]]:
    """Rows of symbols, their value if they have one, and what they mean."""
    rows: list[tuple[list[sympy.Symbol], float | None, str]] = []
    joints = equations.joint_names
    for name, *states in zip(joints, equations.q, equations.v, equations.a, strict=True):
        rows.append((states, None, f"position, velocity and acceleration of {name}"))
    for symbol in equations.tau:
        on = [name for name, Q in zip(joints, equations.forces, strict=True) if Q.has(symbol)]
        own = len(on) == 1 and symbol in list(equations.forces)
        rows.append(([symbol], None, f"effort on {on[0]}" if own else "input"))
    for symbol in parameter_symbols(equations):
        meaning = equations.meanings.get(symbol, "parameter")
        rows.append(([symbol], equations.parameters.get(symbol), meaning))
    return rows


def sections(equations: LagrangianSystem, *, steps: bool) -> Iterator[Section]:
    """M, C, g and the equations. With `steps`, also everything that leads to them."""
    each, natural = range(len(equations.q)), equations._is_natural
    pairs = list(combinations_with_replacement(each, 2))

    def part(name: str, title: str, remark: str, places: Any, has_rule: bool) -> Section:
        matrix, rule = getattr(equations, name), _RULES[name] if steps and has_rule else None
        return Section(title, remark, rule, _entries(name, name, matrix, places), ((name, matrix),))

    if steps:
        yield from _jacobians(equations)
        yield from _energies(equations)
    yield part(
        "M", "Mass matrix", "M is symmetric: its upper triangle gives the lower.", pairs, True
    )
    if steps:
        remark = "They say how M changes with q, and are symmetric in the last two indices."
        triples = [(i, *pair) for i in each for pair in pairs]
        results = _entries("Gamma", r"\Gamma", equations.christoffel, triples)
        yield Section("Christoffel symbols", remark, _RULES["Gamma"], results)
    form = (
        "for which dM/dt - 2C is skew"
        if natural
        else "plus gyroscopic terms and the change of M with time"
    )
    remark = f"This is the Christoffel form, {form}."
    yield part("C", "Coriolis matrix", remark, product(each, each), natural)
    yield part("g", "Gravity", "These forces hold the system still.", None, natural)
    if friction := _entries("friction", r"\mathit{friction}", equations.friction):
        yield Section("Friction", "These forces are lost to the motion.", None, friction)
    yield from _motion(equations)


def _jacobians(equations: LagrangianSystem) -> Iterator[Section]:
    for link, J in getattr(equations, "jacobians", {}).items():
        columns = range(J.cols)
        yield Section(
            f"Jacobian of {link}",
            "Its centre of mass moves at Jv times the joint velocities, and it turns at Jw times "
            "them, both in the root link's axes. Rows 1 to 3 are x, y and z.",
            None,
            _entries("Jv", "(J_v)", J[:3, :], product(range(3), columns))
            + _entries("Jw", "(J_w)", J[3:, :], product(range(3), columns)),
            (("J_v", J[:3, :]), ("J_w", J[3:, :])),
        )


def _energies(equations: LagrangianSystem) -> Iterator[Section]:
    robot, short = hasattr(equations, "jacobians"), is_short(equations.T, _MOST_TO_REPEAT)
    remark = "Each link has its mass m, and its inertia I turned by its rotation R. Rotors add Jr."
    remark = remark if robot else ""
    if not short:
        remark += " Its coefficients are listed as M below."
    kinetic: Results | None = [(Name("T", "T"), equations.T)] if short else None
    yield Section("Kinetic energy", remark, _RULES["T"] if robot else None, kinetic)
    plain, latex = "V = -sum of m gravity' p", r"V = -\sum_{\text{links}} m\,\vec g^{\,\top} p"
    if getattr(equations, "spring_energy", 0) != 0:
        plain += " + sum of k (q - rest)^2 / 2"
        latex += r" + \sum_{\text{springs}} \tfrac12 k\,(q - q_r)^2"
    remark = "Each link's centre of mass is at p, in the root link's frame." if robot else ""
    rule = (plain, latex) if robot else None
    yield Section("Potential energy", remark, rule, [(Name("V", "V"), equations.V)])
    lagrangian: Results | None = [(Name("L", "L"), equations.L)] if short else None
    yield Section("Lagrangian", "", ("L = T - V", "L = T - V"), lagrangian)


def _motion(equations: LagrangianSystem) -> Iterator[Section]:
    constraints = equations.constraints
    right = ("tau", r"\tau") if equations.forces == equations.tau else ("Q", "Q")
    if right[0] == "Q":
        yield Section("Generalised forces", "", None, _entries("Q", "Q", equations.forces))
    if len(constraints):
        right = (f"{right[0]} + A' lambda", rf"{right[1]} + A^\top\lambda")
        places = product(range(len(constraints)), range(len(equations.q)))
        remark = "Each has a row of A, and a multiplier that says how hard it pushes."
        given: Results = [(sympy.S.Zero, f) for f in constraints.given]
        yield Section(
            "Constraints", remark, None, given + _entries("A", "A", constraints.A, places)
        )
    short = is_short(equations.M, _MOST_TO_REPEAT) and is_short(equations.bias, 2 * _MOST_TO_REPEAT)
    terms = [("C qd", r"C\,\dot q"), ("g", "g")]
    if any(entry != 0 for entry in equations.friction):
        terms.append(("friction", r"\mathit{friction}"))
    text, latex = zip(*terms, strict=True)
    rule = (
        f"M qdd + {' + '.join(text)} = {right[0]}",
        rf"M\,\ddot q + {' + '.join(latex)} = {right[1]}",
    )
    written: Results | None = [(x.rhs, x.lhs) for x in equations.euler_lagrange] if short else None
    remark = "" if short else "Written out, they would repeat the entries above."
    yield Section("Euler-Lagrange equations", remark, rule, written)
    net = " - ".join([right[0], *text]), " - ".join([right[1], *latex])
    rule = f"qdd = inverse(M) ({net[0]})", rf"\ddot q = M^{{-1}}({net[1]})"
    remark = "The state is the positions and the velocities, whose rates are the velocities and "
    if not equations.solved:
        remark += "the accelerations. Those are too long to write out: solve for them in numbers."
        yield Section("State-space form", remark, rule, None)
        return
    remark += "these accelerations."
    if len(equations.q) + len(constraints) > 1:
        remark += " They are by Cramer's rule: first come its right-hand sides and its determinant."
    try:
        yield Section("State-space form", remark, rule, _solved(equations))
    except SingularError as error:  # M, C and g are right all the same
        yield Section("State-space form", str(error), None, None)


def _solved(equations: LagrangianSystem) -> Results:
    """Cramer's rule with names for the parts that every row shares."""
    (adjugate, determinant), right = equations._inverse, equations._right_side
    unknowns = [*equations.a, *equations.constraints.multipliers]
    if len(unknowns) == 1:
        return [(unknowns[0], equations.accelerations[0])]
    taken = {str(x) for x in equations.free_symbols}

    def named(name: str) -> sympy.Symbol:
        return named(name + "x") if name in taken else sympy.Symbol(name)

    delta, net = named("Delta"), [named(f"r{i + 1}") for i in range(len(unknowns))]
    rows = [sympy.Add(*(x * r for x, r in zip(row, net, strict=True))) for row in adjugate.tolist()]
    return [
        *zip(net, right, strict=True),
        (delta, determinant),
        *((x, row / delta) for x, row in zip(unknowns, rows, strict=True)),
    ]


def _entries(
    text: str, latex: str, array: Any, places: Iterable[tuple[int, ...]] | None = None
) -> Results:
    """The entries that are not zero, counted from one. Without `places`, those of a column."""
    column = places is None
    return [
        (Name(text, latex, tuple(i + 1 for i in place)), entry)
        for place in ([(i,) for i in range(len(array))] if places is None else places)
        if (entry := array[place[0] if column else place]) != 0
    ]


def printed(printer: type, expression: sympy.Expr, **attributes: Any) -> str:
    """An expression by a SymPy printer, with its terms sorted if it is short enough to read."""
    short = is_short(expression, _MOST_TO_SORT)
    instance = printer({} if short else {"order": "none"})
    vars(instance).update(attributes)
    return str(instance.doprint(expression)) if short else _long(expression, instance, {})


def _long(node: sympy.Expr, printer: Any, known: dict[sympy.Expr, str]) -> str:
    """Sums and plain products as they stand. SymPy would rebuild each term to find its sign."""
    if node.is_Number:
        return str(printer._print(node))
    if node in known:
        return known[node]
    if node.is_Add:
        first, *terms = (_long(term, printer, known) for term in node.args)
        text = first + "".join(f" - {x[1:].lstrip()}" if x[0] == "-" else f" + {x}" for x in terms)
    elif node.is_Mul and all(map(_is_plain, node.args[node.args[0].is_Number :])):
        parts = [("({})" if x.is_Add else "{}").format(_long(x, printer, known)) for x in node.args]
        minus = node.args[0] is sympy.S.NegativeOne
        text = "-" * minus + getattr(printer, "times", "*").join(parts[minus:])
    else:
        text = str(printer.doprint(node))
    known[node] = text
    return text


def _is_plain(factor: sympy.Expr) -> bool:
    """Whether a factor needs no fraction, and no brackets but those of a sum."""
    if factor.is_Pow:
        return bool(factor.exp.is_Rational and factor.exp.p > 0)
    return isinstance(factor, sympy.Symbol | sympy.Add | sympy.sin | sympy.cos)


def distinct_names(
    symbols: Iterable[sympy.Symbol], style: Callable[[str], str], reserved: Iterable[str] = ()
) -> dict[sympy.Symbol, str]:
    """A different, plain name for each symbol, in a language's `style`."""
    names: dict[sympy.Symbol, str] = {}
    taken = set(reserved)
    for symbol in symbols:
        name = style(identifier(symbol.name if re.search("[A-Za-z]", symbol.name) else "p"))
        while name in taken:
            name += "x"
        names[symbol] = name
        taken.add(name)
    return names


class TextPrinter(StrPrinter):  # type: ignore[misc]
    """SymPy's own notation. Without `digits`, a float reads back exactly."""

    digits: int | None = None

    def _print_Float(self, number: sympy.Float) -> str:
        return repr(float(number)) if self.digits is None else f"{float(number):.{self.digits}g}"


def text(equations: LagrangianSystem, *, steps: bool, digits: int) -> str:
    """A page of lines no wider than a terminal."""
    lines = _heading(f"Equations of motion of {equations.name}", "=")[1:]
    for paragraph in preface(equations, digits):
        lines += _wrapped(paragraph)
    lines += _heading("Symbols", "-")
    rows = [
        (", ".join(map(str, symbols)), "" if value is None else f"= {value:.{digits}g}", meaning)
        for symbols, value, meaning in symbol_table(equations)
    ]
    lefts = [f"{names} {value}" for names, value, _ in rows]
    width = max(map(len, lefts))
    lines += [_visible(f"{x:{width}}  {row[2]}") for x, row in zip(lefts, rows, strict=True)]
    for section in sections(equations, steps=steps):
        lines += _heading(section.title, "-") + _wrapped(section.remark)
        if section.rule:
            lines += [f"    {section.rule[0]}"] + [""] * bool(section.results)
        if section.results == []:
            lines.append("Every entry is zero.")
        for left, right in progress(section.results or [], section.title):
            if isinstance(left, Name):
                name = left.text + (f"[{','.join(map(str, left.indices))}]" * bool(left.indices))
            else:
                name = printed(TextPrinter, left, digits=digits)
            formula = f"{name} = {printed(TextPrinter, right, digits=digits)}"
            lines += _wrapped(formula.replace("**", "^"), "    ")
    return "\n".join(lines) + "\n"


def _heading(title: str, underline: str) -> list[str]:
    return ["", _visible(title), underline * len(title)]


def _wrapped(paragraph: str, indent: str = "") -> list[str]:
    options = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.wrap(_visible(paragraph), _WIDTH, subsequent_indent=indent, **options)  # type: ignore[arg-type]


def _visible(line: str) -> str:
    """The line without control characters, which a name might hold."""
    return line if line.isprintable() else "".join(c if c.isprintable() else "?" for c in line)
