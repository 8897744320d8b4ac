"""M = Lᵀ D L, with L unit lower triangular."""

from lagrange_control.codegen.graph import Terms, is_zero, zeros
from lagrange_control.codegen.tree import Tree


class LdlFactors:
    """The factors of M. Eliminating from the leaves inwards causes no fill-in between branches."""

    def __init__(self, tree: Tree, M: Terms) -> None:
        self._graph = tree.graph
        order = self._order = list(dict.fromkeys(each.coordinate for each in tree.segments))
        L = self._L = zeros(tree.size, tree.size)  # without its diagonal
        self._reciprocals = zeros(tree.size)  # of D
        for position, k in reversed(list(enumerate(order))):
            tree.graph.section = f"Eliminate coordinate {k}"
            self._reciprocals[k] = 1.0 / M[k, k]
            coupled = [i for i in order[:position] if not is_zero(M[k, i])]
            for count, i in enumerate(coupled, 1):
                L[k, i] = M[k, i] * self._reciprocals[k]
                tree.graph.name(f"L{k}_{i}", L[k, i])
                for j in coupled[:count]:
                    M[i, j] -= L[k, i] * M[k, j]

    def solve(self, tau: Terms) -> Terms:
        """a = M⁻¹ τ."""
        L, order, rest = self._L, self._order, tau.copy()
        self._graph.section = "Substitute inwards, then outwards"
        for k in reversed(order):
            rest -= L[k] * rest[k]
        a: Terms = rest * self._reciprocals
        for k in order:
            a[k] -= L[k, order] @ a[order]
            self._graph.name(f"a{k}", a[k])
        return a

    def inverse(self) -> Terms:
        """W = M⁻¹, row by row from L W = D⁻¹ L⁻ᵀ, which is zero below its diagonal."""
        L, W = self._L, zeros(*self._L.shape)
        self._graph.section = "W, the inverse of M"
        for position, k in enumerate(self._order):
            before = self._order[:position]
            for i in before:
                W[k, i] = W[i, k] = -(L[k, before] @ W[before, i])
                self._graph.name(f"W{k}_{i}", W[k, i])
            W[k, k] = self._reciprocals[k] - L[k] @ W[:, k]
            self._graph.name(f"W{k}_{k}", W[k, k])
        return W
