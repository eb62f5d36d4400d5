"""What one source file does with seeds, read from its syntax."""

from __future__ import annotations

import ast
import builtins
import enum
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from exactdp.engine.support.origins import is_installed, is_library, package_of

MAKERS = frozenset(
    ("default_rng", "RandomState", "SeedSequence", "PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
    + ("Generator", "Random", "seed", "manual_seed")
)
_SETTERS = ("setstate", "set_state")
_COPIERS: tuple[str, ...] = (
    "deepcopy",
    "copy.deepcopy",
    "pickle.dumps",
    "pickle.dump",
    "asdict",
    "dataclasses.asdict",
)
_COPIERS += ("clone", "base.clone", "sklearn.clone", "sklearn.base.clone")
_SEED_ARGUMENTS = ("seed", "random_state", "entropy")
GLOBAL = "."  # the target of a call that seeds a global generator
IMPORTED = "from "  # before a name of another file's that this one changes
CALLED = "call "  # before the name of a function that other functions call for its effect

_WIDE = 90  # bits
_WIDENERS = ("from_bytes", "getrandbits", "intdigest", "hash128")
_NO_OBJECTS = frozenset(("np", "numpy", "random", "print"))
_LOGGERS = ("print", "debug", "info", "warning")
_SPELLERS = ("str", "repr", "int", "float", "dict", "format", "dumps")
_NONE = ast.Constant(None)
_SECRETS = frozenset(("secrets", "randbits", "token_bytes", "token_hex", "urandom", "SystemRandom", "uuid4"))
_OF_ENTROPY = ("secrets", "os", "random", "uuid")
# Besides the known libraries, these hand over no setting from a place that is out of sight.
_IN_SIGHT = ("argparse", "importlib", "os", "sys", "time", "uuid", "pytest", "exactdp")
_LOADERS = re.compile("(?i)load|pickle|shelve|restore")
_ONLY_DATA = ("json", "tomllib", "toml", "yaml", "loadtxt", "safe_load", "load_dotenv")


class Seeding(enum.IntEnum):
    """In rising order of doubt."""

    PASSED = enum.auto()  # whatever the caller passes
    NONE = enum.auto()
    SECRET = enum.auto()
    LITERAL = enum.auto()
    COMPUTED = enum.auto()  # or drawn in secret, and then used for more than seeding
    RESTORED = enum.auto()  # It may have been loaded from a file, with its state.


# For each seed that a global generator may get: its package or "", and whether the seed is surely open.
Seeds = set[tuple[str, bool]]
REWOUND = ".", False  # for one that is given a state
REPLACED = "..", True  # for NumPy's, if its bit generator gets a seed, which may look like NumPy's own


class Site(NamedTuple):
    maker: str
    seeding: Seeding
    target: str | None  # the global that it is assigned to


def last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


@lru_cache(maxsize=16)
def _escaping(function: ast.AST) -> set[str]:
    """The names that a function returns, or that the functions inside it use."""
    inner = [
        n for n in ast.walk(function) if n is not function and isinstance(n, ast.FunctionDef | ast.Lambda)
    ]
    returned = [
        n.value for n in ast.walk(function) if isinstance(n, ast.Return) and isinstance(n.value, ast.Name)
    ]
    return {n.id for each in (*inner, *returned) for n in ast.walk(each) if isinstance(n, ast.Name)}


class _Taken(NamedTuple):
    """A parameter that seeds a generator. It is `kept` if it has some other use as well."""

    name: str
    place: int
    default: ast.expr | None
    kept: bool


_Takers = dict[str, list[_Taken]]  # by the name of a function or class


def _parameters(node: ast.FunctionDef | ast.ClassDef) -> list[tuple[str, ast.expr | None]]:
    if isinstance(node, ast.FunctionDef):
        given = node.args
        defaults = [None] * (len(given.args) - len(given.defaults)) + [*given.defaults, *given.kw_defaults]
        named = zip((each.arg for each in (*given.args, *given.kwonlyargs)), defaults, strict=False)
        return [(name, default) for name, default in named if name not in ("self", "cls")]
    for each in node.body:
        if isinstance(each, ast.FunctionDef) and each.name == "__init__" and each.args.args:
            return [given for given in _parameters(each) if given[0] != each.args.args[0].arg]
    return [(last_name(each.target), each.value) for each in node.body if isinstance(each, ast.AnnAssign)]


def _seeds_given(call: ast.Call, takers: _Takers) -> list[tuple[ast.expr, bool]]:
    """The arguments that become seeds, each with whether the callee keeps it."""
    callee, named = last_name(call.func), {each.arg: each.value for each in call.keywords}
    if callee in MAKERS:
        return [(each, False) for each in (*call.args, *named.values())]
    found = [
        (named.pop(each.name, [*call.args[each.place :], each.default or _NONE][0]), each.kept)
        for each in takers.get(callee, ())
    ]
    return found + [(value, False) for name, value in named.items() if name in _SEED_ARGUMENTS]


def _in_seeds(scope: ast.AST, takers: _Takers) -> list[ast.AST]:
    calls = (node for node in ast.walk(scope) if isinstance(node, ast.Call))
    return [node for call in calls for seed, _ in _seeds_given(call, takers) for node in ast.walk(seed)]


def _kept(scope: ast.AST, takers: _Takers) -> set[str]:
    """The names that are read more than once, and not only to be a seed, to be tested or to be logged."""
    nodes = list(ast.walk(scope))
    idle = [node.test for node in nodes if isinstance(node, ast.If | ast.IfExp)]
    idle += (node for node in nodes if isinstance(node, ast.Call) and last_name(node.func) in _LOGGERS)
    spent = set(map(id, (*_in_seeds(scope, takers), *(each for node in idle for each in ast.walk(node)))))
    reads = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    counts = Counter(node.id for node in reads)
    return {node.id for node in reads if id(node) not in spent and counts[node.id] > 1}


def _reused(tree: ast.Module, takers: _Takers) -> set[str]:
    """The globals that seed two generators as they are, or one in a function that is used twice."""
    reads = Counter(last_name(node) for node in ast.walk(tree))
    uses = Counter[str]()
    for statement in tree.body:
        times = 1 + (isinstance(statement, ast.FunctionDef) and reads[statement.name] > 1)
        nodes = list(ast.walk(statement))
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= set(map(last_name, _stores(nodes))) if hasattr(statement, "name") else set()
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            seeds = {seed.id for seed, _ in _seeds_given(call, takers) if isinstance(seed, ast.Name)}
            uses.update(dict.fromkeys(seeds - local, times))
    return {name for name, count in uses.items() if count > 1}


def _behind_seeds(node: ast.AST, takers: _Takers) -> set[str]:
    """The names that flow into a seed there."""
    seeds = set(map(last_name, _in_seeds(node, takers))) - {""}
    for each in reversed([each for each in ast.walk(node) if isinstance(each, ast.Assign)]) if seeds else ():
        if not seeds.isdisjoint(map(last_name, each.targets)):
            seeds |= set(map(last_name, ast.walk(each.value))) - {""}
    return seeds


def _settings(scope: ast.AST) -> set[str]:
    """The names that are read only for their members, of which one is called a seed."""
    nodes = list(ast.walk(scope))
    holders = [node.value for node in nodes if isinstance(node, ast.Attribute | ast.Subscript)]
    whole = {node.id for node in nodes if isinstance(node, ast.Name) and node not in holders}
    lookups = [node for node in nodes if _looks_up(node) and "seed" in ast.unparse(node).lower()]
    return {name for node in lookups for name in _path(getattr(node, "func", node))[:1]} - whole


def _taken(node: ast.FunctionDef | ast.ClassDef, takers: _Takers) -> list[_Taken]:
    seeds = _behind_seeds(node, takers) - _settings(node)
    return [
        _Taken(name, place, default, name in _kept(node, takers))
        for place, (name, default) in enumerate(_parameters(node))
        if name in seeds or name in _SEED_ARGUMENTS
    ]


def _takers(tree: ast.Module) -> _Takers:
    """Each function or class that takes a seed, or whose base class does."""
    found: _Takers = {}
    definitions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    for node in definitions * 2:  # One may hand its seed to a later one.
        bases = [found.get(last_name(base), []) for base in getattr(node, "bases", ())]
        if taken := next(filter(None, [_taken(node, found), *bases]), None):
            found[node.name] = taken
    return found


def _lasting(node: ast.AST, kept: bool = True) -> Iterator[ast.Call]:
    """The calls whose results may outlive them: any outside a function, and those stored or returned."""
    if kept and isinstance(node, ast.Call):
        yield node
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        yield from _lasting(node.args, kept)
        for statement in node.body if isinstance(node.body, list) else ():
            targets = statement.targets if isinstance(statement, ast.Assign) else []
            yield from _lasting(statement, not _escaping(node).isdisjoint(map(last_name, targets)))
        return
    targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
    value = getattr(node, "value", None)
    returns = isinstance(node, ast.Return) and isinstance(value, ast.Call) and last_name(value.func) in MAKERS
    stores = any(isinstance(target, ast.Attribute | ast.Subscript) for target in targets)
    for child in ast.iter_child_nodes(node):
        yield from _lasting(child, kept or returns or stores)


def _effects(nodes: list[ast.AST]) -> list[ast.Call]:
    """The calls whose results are dropped."""
    return [node.value for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)]


def _given(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(each.value for each in call.keywords)]


def _stores(nodes: list[ast.AST]) -> list[ast.AST]:
    return [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]


def _copied(scope: ast.AST, copiers: Set[str]) -> set[str]:
    """The names whose objects it copies, rewinds, takes a state from, or hands to one of the `copiers`."""
    taken: list[ast.AST] = []
    for node in ast.walk(scope):
        if isinstance(node, ast.Call) and ".".join(_path(node.func)) in _COPIERS:
            taken += node.args[:1]
        elif isinstance(node, ast.Call) and last_name(node.func) in _SETTERS:
            taken += (node.func, *(each.func for each in node.args if isinstance(each, ast.Call)))
        elif isinstance(node, ast.Call) and last_name(node.func) in copiers:
            taken += (node.func, *node.args, *(each.value for each in node.keywords))
        elif isinstance(node, ast.Assign) and _path(node.targets[0])[-2:] == ["bit_generator", "state"]:
            taken += (node.targets[0], node.value)
    return {name for node in taken for name in _path(node)[:1]}


def _path(node: ast.AST) -> list[str]:
    """The names in `a.b[0].c`, from the left; none if it does not start with a name."""
    if isinstance(node, ast.Attribute | ast.Subscript) and (start := _path(node.value)):
        return start + [last_name(node)] * isinstance(node, ast.Attribute)
    return [node.id] if isinstance(node, ast.Name) else []


def _imports(tree: ast.Module) -> Iterator[tuple[str, str, str]]:
    """Each name that an import binds, with its first name and its package: "" for a file of the user's."""
    for node in ast.walk(tree):
        for each in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            module = getattr(node, "module", each.name)
            is_own = getattr(node, "level", 0) or not is_installed(module)
            yield each.asname or package_of(each.name), each.name, "" if is_own else package_of(module)


def _module_words(tree: ast.Module) -> Iterator[str]:
    """The parts of the names of the modules that it imports. A relative import has an empty one."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from ("." * node.level + (node.module or "")).split(".")
        elif isinstance(node, ast.Import):
            yield from (word for each in node.names for word in each.name.split("."))


def _seeds_set(node: ast.AST) -> list[ast.AST | None]:
    """What it gives to settings that are called a seed, or has as their default."""
    pairs: list[tuple[object, ast.AST | None]] = []
    match node:
        case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, value):
            pairs = [(getattr(getattr(target, "slice", None), "value", last_name(target)), value)]
        case ast.Dict(keys, values):
            pairs = [(getattr(key, "value", ""), value) for key, value in zip(keys, values, strict=True)]
        case ast.Call(_, [ast.Constant(name), *others], named):
            pairs = [(name, each) for each in (*others, *(k.value for k in named if k.arg == "default"))]
    return [value for name, value in pairs if "seed" in str(name).lower()]


def _is_wide(node: ast.AST) -> bool:
    """Whether it is one of the ways in which Python makes an integer as wide as NumPy's own seeds."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow | ast.LShift):
        base, power = (getattr(each, "value", None) for each in (node.left, node.right))
        if isinstance(node.op, ast.LShift) and base is None:  # It may be a word that is packed beside others.
            return type(power) is int and power + 32 > _WIDE
        bits = base.bit_length() if type(base) is int and isinstance(node.op, ast.Pow) else 1
        return type(power) is int and bits * power > _WIDE
    if isinstance(node, ast.Constant):
        return type(node.value) is int and node.value.bit_length() * 2 > _WIDE
    if isinstance(node, ast.Call):
        name = last_name(node.func)
        return name in _WIDENERS or (name == "int" and len(node.args) + len(node.keywords) > 1)
    return isinstance(node, ast.Attribute) and node.attr == "int"


def _looks_up(node: ast.AST) -> bool:
    """Whether it only reads a setting."""
    if isinstance(node, ast.Call):
        return last_name(node.func) in ("get", "getenv", "getattr")
    if isinstance(node, ast.Subscript):
        return "seed" in str(getattr(node.slice, "value", "")).lower()
    return isinstance(node, ast.Attribute) and "seed" in node.attr.lower()


def _has_a_default(node: ast.AST) -> bool:
    is_call = isinstance(node, ast.Call) and _looks_up(node)
    return is_call and len(node.args) > 1 + (last_name(node.func) == "getattr")  # type: ignore[attr-defined]


def _spelt(node: ast.AST) -> set[str]:
    """The variables that its value shows whole, as a text or a container that holds them does."""
    if isinstance(node, ast.Name):
        return {node.id}
    hides = isinstance(node, ast.Attribute | ast.Subscript | ast.Lambda)
    if hides or (isinstance(node, ast.Call) and last_name(node.func) not in _SPELLERS):
        return set()
    return set().union(*map(_spelt, ast.iter_child_nodes(node)))


def _only_seeds_or_logs(call: ast.Call) -> bool:
    name = last_name(call.func)
    return "seed" in name or name in MAKERS or name in _LOGGERS


def _either(ways: list[Seeding]) -> Seeding:
    """A seed is drawn in secret only if it is so whichever way is taken."""
    return min(ways) if max(ways) is Seeding.SECRET else max(ways)


def _if(kept: bool, seeding: Seeding) -> Seeding:
    return Seeding.COMPUTED if kept and seeding is Seeding.SECRET else seeding


class File:
    """What one source file does with seeds."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self._parameters = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        self._values: dict[str, list[ast.expr]] = defaultdict(list)
        self._targets: dict[int, str] = {}
        imports = list(_imports(tree))
        self.imported = {name: first for name, first, package in imports if not package}
        self.module_words = frozenset(_module_words(tree))
        self._foreign = {name: package for name, _, package in imports if name not in self.imported}
        self._functions = functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        self._properties = {
            each.name for each in functions if any("property" in last_name(d) for d in each.decorator_list)
        }
        self._classes = {node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}
        aliases = {n.asname: n.name for n in ast.walk(tree) if isinstance(n, ast.alias) and n.name in MAKERS}
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = aliases.get(node.id, node.id)
        self._takers = _takers(tree)
        self._kept = _kept(tree, self._takers) | _reused(tree, self._takers)
        for node in ast.walk(tree):
            if isinstance(node, ast.For | ast.comprehension):
                self._bind(node.target, node.iter, False)
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._bind(target, node.value, node in tree.body)
            elif isinstance(node, ast.FunctionDef) and not _parameters(node):
                returned = (each.value for each in ast.walk(node) if isinstance(each, ast.Return))
                self._values |= {node.name: values} if (values := list(filter(None, returned))) else {}
        self._definitions: dict[str, list[ast.AST]] = defaultdict(list)
        self._bodies: dict[str, list[ast.AST]] = defaultdict(list)
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                self._definitions[node.name] += self._parts(node)
                self._bodies[node.name] += (*node.body, *getattr(node, "bases", ()))
            for name in node.names if isinstance(node, ast.Global) else ():
                self._definitions[name] += filter(lambda each: node in ast.walk(each), tree.body)  # noqa: B023
        for node in tree.body:
            is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
            for name in self._changed_inside(node) if is_definition else self._changed_by(node):
                self._definitions[name].append(node)
        self.sites = [site for call in _lasting(tree) for site in self._of(call)]

    def is_own(self, callee: ast.expr) -> bool:
        """Whether it may be code of the user's."""
        first = "".join(_path(callee)[:1])
        return first not in self._foreign and not hasattr(builtins, first)

    def _parts(self, node: ast.FunctionDef | ast.ClassDef) -> list[ast.AST]:
        """A library's decorator is left out: it holds a test's other cases, or a claim's inputs."""
        decorators = (each for each in node.decorator_list if self.is_own(getattr(each, "func", each)))
        head = [node.args] if isinstance(node, ast.FunctionDef) else node.bases
        return [*decorators, *head, *node.body]

    def _elsewhere(self, paths: list[list[str]]) -> set[str]:
        """What these paths may be called in the files that they were imported from."""
        own = (path for path in paths if path and (path[0] in self.imported or "*" in self.imported))
        return {IMPORTED + name for first, *rest in own for name in (self.imported.get(first, first), *rest)}

    def _changed_by(self, statement: ast.stmt) -> set[str]:
        """The names that a statement outside all functions assigns, or calls or hands on for the effect."""
        nodes = list(ast.walk(statement))
        heads = _stores(nodes)
        for call in _effects(nodes):
            changes = self.is_own(call.func) or last_name(call.func) == "setattr"
            given = _given(call) if changes else []
            heads += (call.func, *filter(_path, given))
        names = {node.id for head in heads for node in ast.walk(head) if isinstance(node, ast.Name)}
        return (names - _NO_OBJECTS) | self._elsewhere(list(map(_path, heads)))

    def _changed_inside(self, definition: ast.stmt) -> set[str]:
        """The global objects that a function or class stores into, or calls for the effect."""
        nodes = list(ast.walk(definition))
        stores = _stores(nodes)
        apart = {node.id for node in stores if isinstance(node, ast.Name)} | {*self._foreign} | _NO_OBJECTS
        apart |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        callees = [call.func for call in _effects(nodes)]
        holders = [path for node in (*stores, *callees) if (path := _path(node)) and path[0] not in apart]
        called = [path for path in map(_path, callees) if path in holders]
        # A function that is only called is not changed, and nor is the module that it is in.
        changed = [path[:-1] if path in called else path for path in holders]
        own = {path[0] for path in changed if path} - self.imported.keys()
        calls = {CALLED + self.imported.get(path[-1], path[-1]) for path in called}
        return own | self._elsewhere(changed) | calls

    @cached_property
    def global_seeds(self) -> list[ast.expr]:
        """What it gives to calls such as `np.random.seed` and `seed_everything`."""
        calls = [call for call in _effects(list(ast.walk(self.tree))) if "seed" in last_name(call.func)]
        return [each for call in calls for each in _given(call)]

    def seeds_in(self, nodes: list[ast.AST]) -> Seeds:
        calls, found = {id(node.func): node for node in nodes if isinstance(node, ast.Call)}, Seeds()
        for node in nodes:
            name, package = last_name(node), self._foreign.get("".join(_path(node)[:1]), "")
            if isinstance(node, ast.alias) and node.asname and node.name in ("seed", "manual_seed"):
                found.add(("", False))
            elif name == "getattr" and id(node) in calls:  # It may get `seed` from a library.
                holder = "".join(_path(calls[id(node)].args[0])[-1:]) if calls[id(node)].args else ""
                found |= {("", False)} if holder == "random" else set()
            elif package and name in _SETTERS:
                found.add(REWOUND)
            elif name == "state" and _stores([node]) and "get_bit_generator" in ast.dump(node):
                found.add(REPLACED)
            elif "seed" in name or name == "set_bit_generator":
                if id(node) not in calls:
                    found |= {(package, False)} if package else set()
                elif ways := {*map(self._seeding, _given(calls[id(node)]))} - {Seeding.NONE}:
                    found.add((package, max(ways) > Seeding.SECRET) if "seed" in name else REPLACED)
        return found

    def within(self, name: str) -> list[ast.AST]:
        """The code of the functions and classes of this name, with their bases."""
        return [node for part in self._bodies.get(name, ()) for node in ast.walk(part)]

    @cached_property
    def global_seed_names(self) -> set[str]:
        nodes = [node for each in self.global_seeds for node in ast.walk(each)]
        callees = {last_name(node.func) for node in nodes if isinstance(node, ast.Call)}
        return {node.id for node in nodes if isinstance(node, ast.Name) and self.is_own(node)} - callees

    @cached_property
    def seed_aliases(self) -> set[str] | None:
        """The names to which it hands a global seed's variable. None if they are used for seeding alone."""
        handed: list[tuple[str, ast.AST]] = []
        for node in ast.walk(self.tree) if self.global_seed_names else ():
            if isinstance(node, ast.Assign):
                handed.append((last_name(node.targets[0]), node.value))
            elif isinstance(node, ast.Dict | ast.List | ast.Tuple):
                handed += (("", each) for each in ast.iter_child_nodes(node))
            elif isinstance(node, ast.Call) and not _only_seeds_or_logs(node):
                handed += [("", each) for each in node.args] + [(k.arg or "", k.value) for k in node.keywords]
        found = {name for name, value in handed if self.global_seed_names & _spelt(value)}
        return found - {""} if found else None

    @cached_property
    def copiers(self) -> set[str]:
        """The functions that copy or rewind something that they are given."""
        found = set[str]()
        for node in self._functions * 2:  # One may hand it to a later one.
            given = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
            found |= {node.name} if given & _copied(node, found) else set()
        return found

    def copied(self, copiers: Set[str]) -> set[str]:
        """The globals whose objects it may copy or rewind; and such locals, each as `function.name`."""
        top = (each for each in self.tree.body if not isinstance(each, ast.FunctionDef | ast.ClassDef))
        found = set().union(*(_copied(statement, copiers) for statement in top))
        for node in self._functions:
            nodes = list(ast.walk(node))
            own = {each.arg for each in nodes if isinstance(each, ast.arg)}
            own |= {each.id for each in _stores(nodes) if isinstance(each, ast.Name)}
            found |= {f"{node.name}.{name}" if name in own else name for name in _copied(node, copiers)}
        return found - self._foreign.keys()

    def is_class(self, name: str) -> bool:
        return name in self._classes

    def defines(self, name: str) -> bool:
        return name in self._bodies

    def takes_a_seed(self, function: str) -> bool:
        return function in self._takers

    def seed_names(self, function: str) -> set[str]:
        return _behind_seeds(ast.Tuple(self._bodies.get(function, [])), self._takers)  # type: ignore[arg-type]

    def involved(self, name: str) -> list[ast.AST]:
        """The code that defines or changes this name, which may start with `IMPORTED` or `CALLED`."""
        return [each for part in self._definitions.get(name, ()) for each in ast.walk(part)]

    def ways(self, nodes: list[ast.AST]) -> set[Seeding]:
        """How this code seeds generators. A maker that goes by another name may be passed anything."""
        makers = [node for node in nodes if isinstance(node, ast.Call) and last_name(node.func) in MAKERS]
        named = sum(last_name(node) in MAKERS - {"seed", "Generator"} for node in nodes)
        renamed = named > sum(last_name(call.func) not in ("seed", "Generator") for call in makers)
        twins = any(isinstance(node, ast.Name) and node.id in self._spent_twice for node in nodes)
        return {*map(self._seeding, makers), *[Seeding.PASSED] * renamed, *[Seeding.COMPUTED] * twins}

    @cached_property
    def _spent_twice(self) -> set[str]:
        """The variables that hold a secret seed, and are given to two calls whole or for that seed."""
        uses = Counter[tuple[str, ast.stmt | None]]()
        for statement in self.tree.body:
            nodes = list(ast.walk(statement))
            given = {each.arg for each in nodes if isinstance(each, ast.arg)}
            scopes = dict.fromkeys(
                map(last_name, _stores(nodes) if hasattr(statement, "name") else ()), statement
            )
            calls = (node for node in nodes if isinstance(node, ast.Call))
            for call in (each for each in calls if last_name(each.func) in MAKERS or self.is_own(each.func)):
                for each in _given(call) if last_name(call.func) not in _LOGGERS else ():
                    is_seed = isinstance(each, ast.Name) or _looks_up(each) or last_name(each) == "entropy"
                    uses.update((name, scopes.get(name)) for name in {*_path(each)[:is_seed]} - given)
        twice = (name for (name, _), count in uses.items() if count > 1)
        return {name for name in twice if any(map(self._holds_a_secret, self._values.get(name, ())))}

    def _holds_a_secret(self, value: ast.expr) -> bool:
        """Whether it is a secret seed or has one in it, and has no generator."""
        inside = [*ast.walk(value), *self.within(last_name(getattr(value, "func", value)))]
        callees = [node.func for node in inside if isinstance(node, ast.Call)]
        makers = MAKERS.intersection(map(last_name, callees))
        return makers == {"SeedSequence"} or (not makers and any(map(self._draws_in_secret, callees)))

    def widens(self, nodes: list[ast.AST]) -> bool:
        """Whether this code may make a wide integer that is not secret, and not cut down at once."""
        cuts = (node for node in nodes if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod))
        cut = {id(each.left) for each in cuts if not _is_wide(each.right)}
        wide = (node for node in nodes if _is_wide(node) and id(node) not in cut)
        return not all(map(self.is_secret, wide))

    def uses_another_library(self, nodes: list[ast.AST]) -> bool:
        """Whether this code names one that is not known, and so may get its settings from anywhere."""
        packages = {self._foreign.get(node.id) for node in nodes if isinstance(node, ast.Name)}
        return not all(is_library(each) or each in _IN_SIGHT for each in packages - {None})

    def restores(self, nodes: list[ast.AST]) -> bool:
        """Whether this code may load objects, and not only numbers and texts."""
        paths = (_path(node.func) or [last_name(node.func)] for node in nodes if isinstance(node, ast.Call))
        named = ([self._foreign.get(path[0], ""), *path] for path in paths if not self.defines(path[-1]))
        return any(_LOADERS.search(" ".join(words)) and {*words}.isdisjoint(_ONLY_DATA) for words in named)

    def is_secret(self, node: ast.AST) -> bool:
        return self._seeding(node) is Seeding.SECRET

    def returned(self, function: str) -> list[ast.expr]:
        inside = self.within(function)
        return [node.value for node in inside if isinstance(node, ast.Return | ast.Yield) and node.value]

    def seeds_given(self, nodes: list[ast.AST]) -> list[ast.expr]:
        """What this code, from any file, passes as a seed to a generator or to this file's functions."""
        calls = (node for node in nodes if isinstance(node, ast.Call))
        return [seed for call in calls for seed, _ in _seeds_given(call, self._takers)]

    def is_given_a_seed(self, nodes: list[ast.AST], kinds: tuple[type, ...]) -> bool:
        """Whether this code, from any file, writes a seed of these kinds for it or unpacks arguments."""
        calls, seeds = [node for node in nodes if isinstance(node, ast.Call)], self.seeds_given(nodes)
        inside = [node for seed in seeds for node in ast.walk(seed)]
        defaults = [node.args[-1] for node in inside if _has_a_default(node)]  # type: ignore[attr-defined]
        unpacks = any(each.arg is None for call in calls for each in call.keywords)
        settings = (
            [each for node in nodes for each in _seeds_set(node)] if any(map(_looks_up, inside)) else []
        )
        written = (each.value for each in (*seeds, *defaults, *settings) if isinstance(each, ast.Constant))
        return unpacks or any(isinstance(value, kinds) for value in written)

    def _bind(self, target: ast.expr, value: ast.expr, is_global: bool) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for each, own in zip(target.elts, value.elts, strict=False):
                self._bind(each, own, is_global)
        elif isinstance(target, ast.Tuple):
            for each in target.elts:
                self._bind(each, value, False)
        elif isinstance(target, ast.Name):
            self._values[target.id].append(value)
            if (
                is_global
                and isinstance(value, ast.Call)
                and last_name(value.func) in {*MAKERS, *self._takers}
            ):
                self._targets |= dict.fromkeys(map(id, ast.walk(value)), target.id)

    def _draws_in_secret(self, callee: ast.expr) -> bool:
        """Another library's function of the same name may have a seed."""
        inside = list(ast.walk(callee))
        homes = {self._foreign.get(each.id) for each in inside if isinstance(each, ast.Name)}
        return not (_SECRETS.isdisjoint(map(last_name, inside)) or homes.isdisjoint(_OF_ENTROPY))

    def _seeding(self, node: ast.AST, seen: frozenset[str] = frozenset()) -> Seeding:
        if isinstance(node, ast.Call) and self._draws_in_secret(node.func):
            return Seeding.SECRET
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "spawn":
            return self._seeding(node.func.value, seen)
        if isinstance(node, ast.Attribute) and node.attr in self._properties:
            return Seeding.COMPUTED
        if isinstance(node, ast.IfExp | ast.BoolOp):
            ways = node.values if isinstance(node, ast.BoolOp) else [node.body, node.orelse]
            return _either([self._seeding(way, seen) for way in ways])
        if isinstance(node, ast.Constant):
            return Seeding.NONE if node.value is None else Seeding.LITERAL
        if isinstance(node, ast.Name):
            if node.id in self._spent_twice:
                return Seeding.COMPUTED
            if node.id in self._values and node.id not in seen:
                kept = node.id in self._kept
                found = [_if(kept, self._seeding(value, seen | {node.id})) for value in self._values[node.id]]
                return _either(found + [Seeding.PASSED] * (node.id in self._parameters))
            given = node.id in self._parameters or node.id in seen or hasattr(builtins, node.id)
            return Seeding.PASSED if given else Seeding.COMPUTED
        parts = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr | ast.keyword)]
        is_maker = isinstance(node, ast.Call) and last_name(node.func) in MAKERS
        kinds = {self._seeding(each, seen) for each in parts[is_maker:]}
        first = node.args[:1] if isinstance(node, ast.Call) and not is_maker else parts
        if any(self._seeding(each, seen) is Seeding.SECRET for each in first):  # It is converted or mixed.
            return Seeding.SECRET
        most = max(kinds, default=Seeding.NONE)
        if _looks_up(node) and most is not Seeding.SECRET:
            return Seeding.PASSED
        is_step = _is_wide(node) or (isinstance(node, ast.Call) and not is_maker)
        return Seeding.COMPUTED if is_step and most is Seeding.LITERAL else most

    def _of(self, call: ast.Call) -> Iterator[Site]:
        maker, owner = last_name(call.func), getattr(call.func, "value", None)
        name = owner.id if isinstance(owner, ast.Name) and owner.id in self._targets.values() else None
        if maker in _SETTERS:
            yield Site("seed", Seeding.COMPUTED, name)
        elif maker in MAKERS:
            is_global = maker == "seed" and (owner is None or last_name(owner) == "random")
            target = GLOBAL if is_global else (maker == "seed" and name) or self._targets.get(id(call))
            yield Site(maker, self._seeding(call), target)
        elif maker == "map" and call.args and last_name(call.args[0]) in MAKERS:
            yield Site(last_name(call.args[0]), max(map(self._seeding, call.args[1:] or call.args)), None)
        else:
            for seed, kept in _seeds_given(call, self._takers):
                yield Site("", _if(kept, self._seeding(seed)), self._targets.get(id(call)))


@lru_cache(maxsize=1024)
def read(source: str) -> File:
    with suppress(SyntaxError, RecursionError):
        return File(ast.parse(source))
    return File(ast.parse(""))
