"""A linear system set up in C: the matrix, the preconditioner, the nullspace and the workspace."""

from __future__ import annotations

from functools import partial
from time import perf_counter
from typing import Any

from pykernels import _core
from pykernels._precond.choice import build_named, first_choice, patience, shared_patience
from pykernels._precond.memory import Memory
from pykernels._result import REASONS, Reason, Result
from pykernels._runtime.space import Operation
from pykernels._solve.call import Call, partition_of
from pykernels._solve.messages import explain
from pykernels._solve.nullspace import Nullspace
from pykernels._solve.options import Options
from pykernels._solve.outcome import SLOW, Outcome
from pykernels._solve.progress import ProgressBar

PANEL = 8  # PK_PANEL


class System(Call):
    """A call, until `prepare` has built what it needs. Then it serves any later one of its type."""

    memory: Memory | None = None
    solver: object = None
    M_handle: object = None
    preconditioner = "none"
    is_prepared = False

    def prepare(self) -> System:
        if self.is_prepared:
            if self.solver is None:
                self._use(self.M_handle, self.preconditioner)
            return self
        space, dtype = self.space, self.dtype
        space.backend.load(dtype)
        A = self.A.native(space, dtype, self.wrap)
        self.A_handle = A
        self.nullspace = None if self.columns is None else Nullspace(self.columns, space, dtype, A)
        self.patience = patience(self.A) if self.M_name == "auto" else 0
        if self.M:
            self._use(self.M.native(space, dtype, self.wrap), self.M.title)
        else:
            name = first_choice(self.M_name, self.A)
            self._use(build_named(name, self.A, A, space, dtype, self.memory), name)
        self.setup_seconds, self.is_prepared = perf_counter() - self.started, True
        return self

    def _use(self, M: object, name: str) -> None:
        nullspace = self.nullspace
        modes, nullity = (nullspace.packed(), len(nullspace.modes)) if nullspace else (None, 0)
        tuned = self.A.reused or name == "amg"
        self.solver = _core.solver(self.space.call(), self.A_handle, M, modes, nullity, tuned)
        self.M_handle, self.preconditioner = M, name

    def strengthen(self) -> None:
        """Move "auto" on to multigrid. If that fails, only the workspace is lost."""
        started, self.solver, memory = perf_counter(), None, self.memory and Memory()
        self._use(build_named("amg", self.A, self.A_handle, self.space, self.dtype, memory), "amg")
        self.patience, self.memory = 0, memory
        self.setup_seconds += perf_counter() - started

    def _start(self, b: Any, x0: Any, x: Any) -> None:
        if isinstance(x0, str) and self.M_handle:
            is_local = self.M and not partition_of(self.M)  # it may differ from rank to rank
            space = self.space.alone() if is_local else self.space
            _core.multiply(space.call(), self.M_handle, b, x)
        else:
            self.space.map(Operation.COPY, b if isinstance(x0, str) else x0, 0j, x)

    def _iterate(
        self, bs: list[Any], xs: list[Any], has_guess: bool, options: Options, show: Any, count: int
    ) -> list[Outcome]:
        """One call into C, for some of the `count` columns that share the set-up."""
        wrap, callback = self.wrap, options.callback
        outcomes = _core.solve(
            self.space.call(),
            self.solver,
            bs,
            xs,
            has_guess,
            options.rtol or 0.0,
            options.atol,
            10 * self.A.shape[0] if options.maxiter is None else options.maxiter,
            options.maxiter is not None,
            shared_patience(self.patience, count),
            partial(self.space.backend.empty, self.n, self.dtype),
            None if callback is None else lambda iterate: callback(wrap(iterate)),
            show,
        )
        return [Outcome(*outcome) for outcome in outcomes]

    def _go_on_with_multigrid(
        self, bs: list[Any], xs: list[Any], outcomes: list[Outcome], options: Options, show: Any
    ) -> None:
        """Finish the columns that Jacobi found slow, each with the iterations that it has left."""
        self.strengthen()
        made = {j: each.iterations for j, each in enumerate(outcomes) if each.code == SLOW}
        for count in sorted(set(made.values())):
            self._finish(bs, xs, outcomes, [j for j in made if made[j] == count], options, show)

    def _finish(
        self,
        bs: list[Any],
        xs: list[Any],
        outcomes: list[Outcome],
        slow: list[int],
        options: Options,
        show: Any,
    ) -> None:
        made = outcomes[slow[0]].iterations
        if options.maxiter is not None:
            options = options._replace(maxiter=options.maxiter - made)
        show_later = show and (lambda k, iterations, size: show(slow[k], made + iterations, size))
        vectors = [bs[j] for j in slow], [xs[j] for j in slow]
        for j, later in zip(
            slow, self._iterate(*vectors, True, options, show_later, 1), strict=True
        ):
            outcomes[j] = later.after(outcomes[j])
            if later.code >= REASONS.index(Reason.NOT_SYMMETRIC) and later.residual > 1:
                self.space.map(Operation.COPY, 0j, 0j, xs[j])  # Jacobi had gone astray already
                outcomes[j] = outcomes[j]._replace(residual=1.0)

    def solve(self, bs: list[Any], x0s: list[Any], xs: list[Any], options: Options) -> list[Result]:
        """Solve into `xs`, for buffers from `take`. A callback sees one column at a time."""
        options, count = options.for_type(self.dtype), len(bs)
        bar = ProgressBar(options.rtol or 0.0, count) if options.progress else None
        width, results = PANEL if options.callback is None else 1, []
        try:
            for first in range(0, count, width):
                some = slice(first, first + width)
                show = bar and partial(bar.show_from, first)
                results += self._solve_some(bs[some], x0s[some], xs[some], options, show, count)
        finally:
            if bar:
                bar.close()
        return results

    def _solve_some(
        self, bs: list[Any], x0s: list[Any], xs: list[Any], options: Options, show: Any, count: int
    ) -> list[Result]:
        started, set_up, discarded = perf_counter(), self.setup_seconds, [0.0] * len(bs)
        for j, x0 in enumerate(x0s):
            if self.nullspace:
                bs[j], discarded[j] = self.nullspace.project(bs[j])
            if x0 is not None:
                self._start(bs[j], x0, xs[j])
        first = self.preconditioner
        outcomes = self._iterate(bs, xs, x0s[0] is not None, options, show, count)
        used = [first if outcome.code != SLOW else "amg" for outcome in outcomes]
        if self.patience and "amg" in used:
            self._go_on_with_multigrid(bs, xs, outcomes, options, show)
        seconds = (perf_counter() - started - (self.setup_seconds - set_up)) / len(bs)
        results = []
        for j, (code, residual, steps, threads, layout, moved, shared, switch) in enumerate(
            outcomes
        ):
            if show:
                show(j, len(steps) - 1, residual)
            fields = {
                "reason": REASONS[code],
                "residual": residual,
                "discarded": discarded[j],
                "backend": self.space.backend.name,
                "threads": threads,
                "ranks": self.space.ranks.size,
                "preconditioner": used[j],
                "layout": layout,
                "setup_seconds": self.setup_seconds,
                "solve_seconds": seconds,
                "message": explain(REASONS[code], residual, self.A, self.dtype, used[j]),
                "_steps": steps,
                "_last_switch": switch,
                "_rtol": options.rtol,
                "_bytes": moved,
                "_shared": shared,
            }
            results.append(Result(self.wrap(xs[j]), fields))
        return results
