"""The mechanism's functions, compiled again so that the value of each step passes through the run."""

from __future__ import annotations

import ast
import linecache
from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from exactdp.engine.explore.loops.rewrite import compiled_with
from exactdp.engine.symbolic.run import here
from exactdp.properties.composition.following.rewriting import as_one_statement
from exactdp.properties.composition.spots import End, Mark, Role, Spot

Routes = tuple[tuple[End, ...], ...]
_Key = tuple[type, tuple[int, ...]]
_OUTER = {"finite": 1, "released": 1, "fork": 2, "free_fork": 2}  # how the hooks of one expression are nested


class Hook(NamedTuple):
    """A step or a fork, if it is reached by one of these routes. The run does `action` there."""

    action: str
    routes: Routes
    place: tuple[str, _Key]

    def __call__(self, *args: Any) -> Any:
        return getattr(here.run, "at_hook", _idly)(self, *args)


def _idly(hook: Hook, first: Any, *operands: Any) -> Any:
    """What the syntax means without the hook. Another thread may run the function."""
    return first(*operands) if hook.action in ("compared", "finite") else first


class Plan(NamedTuple):
    """What the runs need to know of the code.

    Attributes:
        steps: For each spot, what is done there.
        secret: The routes to the draws on which nothing but the steps may depend.
        samples: The route to each draw of one coin for each row, with its `Role.SAMPLE` detail.
    """

    steps: set[tuple[Spot, str]]
    secret: Routes
    samples: list[tuple[tuple[End, ...], Any]]


def _action(role: Role, spot: Spot) -> str:
    if role is Role.FINITE:
        return "finite_call" if type(spot.node) is ast.Call else "finite"
    return "best" if role is Role.BEST else "compared" if type(spot.node) is ast.Compare else "released"


def plan_of(marks: Iterable[Mark]) -> Plan:
    found = defaultdict[Role, list[Mark]](list)
    for mark in marks:
        found[mark.role].append(mark)
    secret = {mark.spot for mark in found[Role.SECRET]}
    roles = (Role.RELEASE, Role.BEST, Role.FINITE)
    steps = {(mark.spot, _action(role, mark.spot)) for role in roles for mark in found[role]}
    # What a comparison or a noisy max takes in stays secret, also in a round where it hides nothing.
    taking = {spot for spot, action in steps if action in ("compared", "best")}
    values = [(mark.spot, mark.detail) for mark in found[Role.RELEASE]]
    for _, spot, (used, drawn, uniform) in found[Role.IDLE]:
        if uniform:
            secret -= drawn
        elif secret & drawn:
            values.append((spot, used))
    released = {spot for spot, used in values if used not in taking} - taking
    outer = {(part, spot.callers) for spot in released for part in _operands(spot.node)}
    steps = {step for step in steps if step[1] != "released"}
    steps |= {(spot, _action(Role.RELEASE, spot)) for spot in released if spot[1:] not in outer}
    forks = {mark.spot for mark in found[Role.FORK]} - {mark.spot for mark in found[Role.SIDED]}
    decided = {mark.spot for mark in found[Role.DECIDED]}
    steps |= {(spot, "fork" if spot in decided else "free_fork") for spot in forks}
    samples = [(mark.spot.route, mark.detail) for mark in found[Role.SAMPLE]]
    return Plan(steps, tuple(spot.route for spot in secret), samples)


def _operands(node: Any) -> list[ast.AST]:
    """The terms of a sum, whose noise is used only through it."""
    if not isinstance(node, ast.BinOp):
        return []
    return [part for side in (node.left, node.right) for part in (side, *_operands(side))]


def _key(node: Any) -> _Key:
    return type(node), (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)


def _comparison(op: ast.cmpop) -> ast.expr:
    made: Any = ast.parse("lambda a, b: a < b", mode="eval").body
    made.body.ops = [op]
    for part in ast.walk(made):
        for name in ("lineno", "col_offset", "end_lineno", "end_col_offset"):
            vars(part).pop(name, None)
    return made  # type: ignore[no-any-return]


class _Hooking(ast.NodeTransformer):
    def __init__(self, hooks: dict[_Key, list[Hook]], things: dict[str, Any]) -> None:
        self.hooks, self.things = hooks, things

    def _call(self, hook: Hook, *args: ast.expr) -> ast.Call:
        self.things[label := f"\0step {len(self.things)}"] = hook
        return ast.Call(ast.Attribute(ast.Constant(label), "__call__", ast.Load()), list(args), [])

    def _hooked(self, node: Any, hook: Hook) -> Any:
        if hook.action in ("best", "finite_call"):
            node.func = ast.copy_location(self._call(hook, node.func), node.func)
            return node
        if hook.action == "finite":
            nothing = ast.arguments([], [], None, [], [], None, [])
            return self._call(hook, ast.Lambda(nothing, node))
        if hook.action == "compared":
            if not isinstance(node, ast.Compare) or len(node.ops) > 1:
                return node
            return self._call(hook, _comparison(node.ops[0]), node.left, *node.comparators)
        return self._call(hook, node)

    def visit(self, node: Any) -> Any:
        if not isinstance(node, ast.expr | ast.stmt):
            return self.generic_visit(node)
        kind, place = _key(node)
        if kind is ast.If and (ast.IfExp, place) in self.hooks:
            return self.visit(as_one_statement(node) or ast.copy_location(ast.Pass(), node))
        hooks = self.hooks.get((kind, place), [])
        made: Any = self.generic_visit(node)
        if isinstance(node, ast.AugAssign) and hooks:
            read: Any = deepcopy(node.target)
            read.ctx = ast.Load()
            after = [ast.Assign([node.target], self._call(hook, read)) for hook in hooks]
            return [made, *(ast.copy_location(each, node) for each in after)]
        if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            for hook in sorted(hooks, key=lambda hook: _OUTER.get(hook.action, 0)):
                made = ast.copy_location(self._hooked(made, hook), node)
        return made


def _changed(hooks: dict[_Key, list[Hook]], statement: ast.stmt) -> tuple[ast.stmt, dict[str, Any]]:
    things: dict[str, Any] = {}
    return _Hooking(hooks, things).visit(statement), things


def hooked(plan: Plan) -> dict[FunctionType, CodeType]:
    """New code for each function that takes a step. A step that gets no hook makes the runs part."""
    routes = defaultdict[tuple[FunctionType, _Key, str], list[tuple[End, ...]]](list)
    for spot, action in plan.steps:
        routes[spot.function, _key(spot.node), action].append(spot.callers)
    hooks = defaultdict[FunctionType, dict[_Key, list[Hook]]](lambda: defaultdict(list))
    for (function, key, action), callers in routes.items():
        hooks[function][key].append(Hook(action, tuple(callers), (function.__code__.co_filename, key)))
    codes = {}
    for function, own in hooks.items():
        source = "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))
        if code := compiled_with(function.__code__, source, partial(_changed, own)):
            codes[function] = code
    return codes
