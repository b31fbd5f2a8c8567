"""The allow-list: the library functions and methods that are known to keep no state.

An object is matched by identity. So an alias of `json.loads` is allowed, and a function of the
user's that has the same name, or that has been patched into the `json` module, is not.
"""

import builtins
import collections
import datetime
import decimal
import os
import re
import struct
import sys
import types
from collections.abc import Iterable
from typing import Any

# Calling any of these changes at most its arguments. A class is here only if that is true of its
# instances' methods too, as far as `attributes()` lets them be reached.
STATELESS = {
    "builtins": """abs all any ascii bin bool bytearray bytes callable chr complex dict divmod
        enumerate filter float format frozendict frozenset hex int isinstance issubclass iter len
        list map max min next oct ord pow range repr reversed round set sorted str sum tuple type
        zip""",
    "base64": """b16decode b16encode b32decode b32encode b64decode b64encode urlsafe_b64decode
        urlsafe_b64encode""",
    "binascii": "crc32 hexlify unhexlify",
    "bisect": "bisect_left bisect_right insort_left insort_right",
    "calendar": "isleap monthrange timegm weekday",
    "cmath": "exp log phase polar rect sqrt",
    "collections": "Counter OrderedDict defaultdict deque",
    "copy": "copy deepcopy",
    "csv": "DictReader reader writer",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fnmatch": "fnmatch fnmatchcase",
    "fractions": "Fraction",
    "functools": "cmp_to_key partial reduce",
    "hashlib": "blake2b blake2s md5 pbkdf2_hmac sha1 sha224 sha256 sha384 sha3_256 sha512",
    "heapq": "heapify heappop heappush heappushpop heapreplace merge nlargest nsmallest",
    "html": "escape unescape",
    "io": "BytesIO StringIO",
    "ipaddress": "ip_address",
    "itertools": """accumulate batched chain combinations combinations_with_replacement compress
        count cycle dropwhile filterfalse groupby islice pairwise permutations product repeat
        starmap takewhile tee zip_longest""",
    "json": "dumps load loads",
    "logging": "critical debug error exception info warning",
    "math": """acos asin atan atan2 cbrt ceil comb copysign cos cosh degrees dist erf exp expm1 fabs
        factorial floor fmod fsum gamma gcd hypot isclose isfinite isinf isnan isqrt lcm lgamma log
        log10 log1p log2 modf perm pow prod radians sin sinh sqrt sumprod tan tanh trunc""",
    "mmh3": "hash hash128 hash64 hash_bytes",
    "mrjob.step": "_IDENTITY_MAPPER _IDENTITY_REDUCER",
    "numpy": """absolute add arange argmax argmin argsort array asarray ceil clip concatenate cos
        cumsum divide dot exp float32 float64 floor int32 int64 isnan log log10 log2 matmul max
        maximum mean median min minimum multiply ones percentile power round sin sort sqrt square
        std subtract sum unique var where zeros""",
    "numpy.linalg": "norm",
    "operator": "add and_ eq ge gt itemgetter le lt mul ne neg or_ sub truediv xor",
    "posixpath": "abspath basename dirname join normpath realpath split splitext",
    "re": "compile escape findall finditer fullmatch prefixmatch search split sub subn",
    "statistics": "fmean mean median median_high median_low mode pstdev quantiles stdev variance",
    "string": "capwords",
    "struct": "Struct calcsize pack unpack unpack_from",
    "textwrap": "dedent fill shorten wrap",
    "time": "gmtime localtime mktime monotonic perf_counter sleep strftime strptime time time_ns",
    "unicodedata": "category combining name normalize",
    "urllib.parse": """parse_qs parse_qsl quote quote_plus unquote unquote_plus urlencode urljoin
        urlparse urlsplit urlunparse""",
    "zlib": "adler32 compress crc32 decompress",
}
# These are allowed only in the ways that `body.py` spells out.
SPECIAL = {
    "builtins": "open print super",
    "mrjob.compat": "jobconf_from_env",
    "os": "getenv",
}
THIRD_PARTY = ("mmh3", "mrjob", "numpy")

# The public attributes of these types may be used on a value that a call has made itself.
DATA_TYPES = (
    *(bytearray, bytes, complex, dict, float, int, list, range, set, str, tuple),
    *(collections.Counter, collections.OrderedDict, collections.deque, decimal.Decimal),
    *(datetime.datetime, datetime.timedelta, re.Match, re.Pattern, struct.Struct),
)
OTHER_ATTRIBUTES = """_asdict _fields _make _replace args numerator denominator limit_denominator
    name value digest hexdigest from_iterable read readline readlines close flush getvalue write
    writerow writerows line_num tm_year tm_mon tm_mday tm_hour tm_min tm_sec tm_wday tm_yday scheme
    netloc path params query fragment hostname port geturl is_private is_global version packed T all
    any argmax argmin argsort astype cumsum dot flatten item max mean min ndim reshape round shape
    size std sum tolist var"""


def loaded(table: dict[str, str]) -> Iterable[tuple[str, Any]]:
    """Yield the full name and the object for each entry of a table that has been imported."""
    for module_name, names in table.items():
        module = sys.modules.get(module_name)
        if module is None or not (home := _home_of(module_name, module)):
            continue
        for name in names.split():
            value = vars(module).get(name)
            if _is_original(value, name, home):
                yield f"{module_name}.{name}", value


def functions() -> dict[int, str]:
    """Return the full name of each allowed function and class, by the object's id."""
    return {id(value): name for table in (STATELESS, SPECIAL) for name, value in loaded(table)}


def attributes() -> set[str]:
    """Return the attributes that lead from a call's own values to nothing shared."""
    public = (name for cls in DATA_TYPES for name in dir(cls) if name[0] != "_")
    return {*public, *OTHER_ATTRIBUTES.split()}


def builtin_name(value: object) -> str | None:
    """Return the name of one of Python's own built-in functions or types, or else None."""
    name = getattr(value, "__name__", "") if type(value) in (type, type(len)) else ""
    is_builtin = name and value.__module__ == "builtins" and vars(builtins).get(name) is value
    return name if is_builtin else None


def _home_of(name: str, module: types.ModuleType) -> str | None:
    """Return the folder of a library's code, or None if a file of the user's has its name."""
    package = name.partition(".")[0]
    if package in THIRD_PARTY:
        return os.path.dirname(vars(sys.modules[package]).get("__file__") or "")
    home, path = os.path.dirname(os.__file__), vars(module).get("__file__")
    return home if not path or path.startswith(home + os.sep) or "lib-dynload" in path else None


def _is_original(value: Any, name: str, home: str) -> bool:
    """Tell a library's own object from one that has been put in its place."""
    if not callable(value) or not getattr(value, "__name__", "").endswith(name):
        return False
    if type(value).__name__ in ("_lru_cache_wrapper", "_ArrayFunctionDispatcher"):
        value = value.__wrapped__
    if isinstance(value, types.FunctionType):
        return value.__code__.co_filename.startswith((home + os.sep, "<frozen "))
    if isinstance(value, type):
        package = value.__module__.partition(".")[0]
        return package in sys.stdlib_module_names or package in THIRD_PARTY
    if isinstance(value, types.BuiltinFunctionType):
        return value.__self__ is None or isinstance(value.__self__, types.ModuleType)
    return type(value) is getattr(sys.modules.get("numpy"), "ufunc", None)
