"""Looking at live objects without running any of their code."""

import collections
import enum
import importlib
import inspect
import re
import sys
import types
from typing import Any

from . import allowed

MISSING: Any = object()
SCALARS = frozenset([type(None), bool, int, float, complex, str, bytes, range, re.Pattern])
IMMUTABLE_TYPES = {
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "struct": "Struct",
}
# Reading one of these does not change it. Reading a `defaultdict` does.
MAPPINGS = (dict, frozendict, collections.Counter, collections.OrderedDict)
COLLECTIONS = (list, set, collections.deque, bytearray, tuple, frozenset)

_IMMUTABLE_TYPE_FLAG = 1 << 8  # which the classes that are written in C have
_WRAPPERS = (staticmethod, classmethod)
_NAMED_TUPLE = collections.namedtuple("_NAMED_TUPLE", "field")
# Python puts these in a class for its own use, and `allowed.attributes()` has none of them.
_BOOKKEEPING = re.compile(
    r"__(annotat\w+|dict|weakref|orig_bases|classdictcell)__|_field_defaults|_[a-z]\w*[a-z]_"
)


def attribute(owner: Any, name: str) -> Any:
    """Return `owner.name`, or `MISSING` if that would take code to find out.

    A property comes back as a `property` whose getter is bound to the owner.
    """
    if isinstance(owner, types.ModuleType):
        return imported(vars(owner).get(name, MISSING))
    if isinstance(owner, super):
        order = owner.__self_class__.__mro__  # type: ignore[attr-defined]
        later = order[order.index(owner.__thisclass__) + 1 :]  # type: ignore[attr-defined]
        found = next((vars(cls)[name] for cls in later if name in vars(cls)), MISSING)
        return _bound(found, owner.__self__)  # type: ignore[attr-defined]
    if isinstance(type(owner).__getattribute__, types.FunctionType):
        return MISSING
    found = inspect.getattr_static(owner, name, MISSING)
    is_own = not isinstance(owner, type) and getattr(owner, "__dict__", {}).get(name) is found
    return found if is_own else _bound(found, owner)


def _bound(member: Any, owner: Any) -> Any:
    is_class = isinstance(owner, type)
    if type(member) is staticmethod:
        return member.__func__
    if type(member) is classmethod:
        return types.MethodType(member.__func__, owner if is_class else type(owner))
    if type(member) is types.FunctionType:
        return member if is_class else types.MethodType(member, owner)
    if type(member) is property and member.fget and not is_class:
        return property(types.MethodType(member.fget, owner))
    if type(member) is types.MemberDescriptorType and not is_class:
        return getattr(owner, member.__name__, MISSING)
    return MISSING if hasattr(type(member), "__get__") else member


def imported(value: Any) -> Any:
    """Return what a `lazy` import stands for, or any other value as it is."""
    if type(value) is not types.LazyImportType:
        return value
    name = repr(value).partition("'")[2].rpartition("'")[0]
    if (found := module_named(name)) is not MISSING:
        return found
    parent, _, member = name.rpartition(".")
    found = module_named(parent)
    return found if found is MISSING else attribute(found, member)


def module_named(name: str) -> Any:
    """Return a module that is loaded or on the allow-list. Importing another could do anything."""
    if name not in sys.modules and name in allowed.STATELESS and name in sys.stdlib_module_names:
        return importlib.import_module(name)
    return sys.modules.get(name) or MISSING


def is_immutable(value: Any) -> bool:
    """Return whether a value that is not a container can never change."""
    if type(value) in SCALARS:
        return True
    if isinstance(value, enum.Enum):
        return is_plain_class(type(value)) and type(value._value_) in SCALARS
    if not any(type(value) is cls for _, cls in allowed.loaded(IMMUTABLE_TYPES)):
        return False
    zone = getattr(value, "tzinfo", None)
    return zone is None or is_immutable(zone)


def is_plain_class(cls: type) -> bool:
    """Return whether a class is an exception, named tuple or enum with no code or data added."""
    if not issubclass(cls, (Exception, tuple, enum.Enum)) or type(cls) not in (type, enum.EnumType):
        return False
    if getattr(sys.modules.get("json"), "JSONDecodeError", None) is cls:
        return True
    own = (base for base in cls.__mro__ if not base.__flags__ & _IMMUTABLE_TYPE_FLAG)
    return all(
        _is_inert(name, member, cls)
        for base in own
        if vars(enum).get(base.__name__) is not base and vars(re).get(base.__name__) is not base
        for name, member in vars(base).items()
    )


def _is_inert(name: str, member: Any, cls: type) -> bool:
    function = getattr(member, "__func__", member) if type(member) in _WRAPPERS else member
    if type(function) is types.FunctionType and not name.startswith("__annotat"):
        code, model = function.__code__, getattr(_NAMED_TUPLE, name, None)
        if name == "__new__" and code.co_names == ("_tuple_new",):
            return all(map(is_immutable, function.__defaults__ or ()))
        return code is getattr(model, "__code__", None) or code.co_filename == enum.__file__
    if type(member) is tuple:
        return all(type(item) in SCALARS for item in member) or name == "__orig_bases__"
    is_generated = type(member) in (cls, type(_NAMED_TUPLE.field), types.WrapperDescriptorType)
    return is_generated or type(member) in SCALARS or bool(_BOOKKEEPING.fullmatch(name))
