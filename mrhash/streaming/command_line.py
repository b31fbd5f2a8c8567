"""Reads a hadoop-streaming command line by Hadoop's own rules."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from xml.etree import ElementTree

from mrjob.compat import translate_jobconf

from ..errors import MRHashError
from ..io.site_files import read_settings

GENERIC = ("conf", "D", "fs", "jt", "files", "libjars", "archives", "tokenCacheFile")
WITH_MANY_VALUES = ("input", "file", "cacheFile", "cacheArchive")
WITH_ONE_VALUE = (
    *("output", "mapper", "combiner", "reducer", "inputformat", "outputformat", "partitioner"),
    *("numReduceTasks", "inputreader", "cmdenv", "mapdebug", "reducedebug", "io", "dfs"),
    *("jobconf", "additionalconfspec"),
)
SWITCHES = ("lazyOutput", "background", "verbose", "debug", "info", "help")
FLAGS = (*GENERIC, *WITH_MANY_VALUES, *WITH_ONE_VALUE, *SWITCHES)

REDUCES = "mapreduce.job.reduces"
FORMAT_SETTINGS = [
    f"stream.{phase}.{end}" for phase in ("map", "reduce") for end in ("input", "output")
]


@dataclass
class CommandLine:
    """The flags of a hadoop-streaming command, with their values."""

    given: dict[str, list[str]] = field(default_factory=dict)  # each flag's values, in order

    @classmethod
    def parse(cls, args: list[str]) -> tuple[CommandLine, list[str]]:
        """Return the command line, and the arguments that are not Hadoop's.

        >>> CommandLine.parse("-Da=b -r local -input x y -lazyOutput".split())
        (CommandLine(given={'D': ['a=b'], 'input': ['x', 'y'], 'lazyOutput': []}), ['-r', 'local'])
        """
        command, others, at = cls(), [], 0
        while at < len(args):
            arg, at = args[at], at + 1
            name, joined = _flag(arg)
            if name is None:
                others.append(arg)
                continue
            values = command.given.setdefault(name, [])
            if joined is not None:
                values.append(joined)
            elif name not in SWITCHES:
                taken = args[at : at + 1]
                if name in WITH_MANY_VALUES:
                    taken = list(takewhile(lambda value: not value.startswith("-"), args[at:]))
                if not taken or (name != "numReduceTasks" and _flag(taken[0])[0]):
                    raise MRHashError(f"{arg} needs a value")
                values += taken
                at += len(taken)
        return command, others

    def one(self, name: str) -> str | None:
        """Return a flag's value. If the flag is repeated, Hadoop takes the first."""
        return next(iter(self.given.get(name, [])), None)

    def listed(self, *names: str) -> list[str]:
        """Return the items of flags that take lists, which are separated by commas."""
        values = (value for name in names for value in self.given.get(name, []))
        return [item for value in values for item in _items(value) if item]

    def settings(self) -> dict[str, str]:
        """Return all the settings that the command makes, under Hadoop's current names.

        >>> CommandLine({"D": ["mapred.reduce.tasks=3", "a=b=c"]}).settings()
        {'mapreduce.job.reduces': '3', 'a': 'b=c'}
        """
        return {translate_jobconf(name.strip(), "3.0"): text for name, text in self._settings()}

    def _settings(self) -> Iterator[tuple[str, str]]:
        """Yield each setting's name and value. A later one overrides an earlier one."""
        for path in [*self.given.get("conf", []), *self.given.get("additionalconfspec", [])]:
            try:
                yield from read_settings(path).items()
            except (OSError, ElementTree.ParseError, LookupError, ValueError) as error:
                raise MRHashError(f"cannot read the settings in {path}: {error}") from None
        if system := self.one("dfs") or self.one("fs"):
            is_uri = "/" in system
            yield (
                "fs.defaultFS",
                "file:///" if system == "local" else "hdfs://" * (not is_uri) + system,
            )
        if manager := self.one("jt"):
            is_local = manager.lower() == "local"
            yield (
                ("mapreduce.framework.name", "local")
                if is_local
                else ("yarn.resourcemanager.address", manager)
            )
        yield from self.pairs("D")
        yield from self.pairs("jobconf")
        if format := self.one("io"):
            yield from ((name, format) for name in FORMAT_SETTINGS)
        if count := self.one("numReduceTasks"):
            yield REDUCES, count
        if self.one("reducer") == "NONE":
            yield REDUCES, "0"

    def pairs(self, name: str) -> list[tuple[str, str]]:
        """Return a flag's NAME=VALUE pairs. As in Hadoop, a value with no `=` is skipped."""
        parts = (value.partition("=") for value in self.given.get(name, []))
        return [(name, text) for name, equals, text in parts if equals]

    def arguments(self, *names: str) -> list[str]:
        """Return these flags and their values as arguments, to pass on to Hadoop."""
        return [
            arg
            for name in names
            if name in self.given
            for flag in ([[f"-{name}", value] for value in self.given[name]] or [[f"-{name}"]])
            for arg in flag
        ]


def _items(text: str) -> Iterator[str]:
    """Split a list at its commas, except for those inside a glob's braces.

    >>> list(_items("a,{b,{c,d},e}/f,g"))
    ['a', '{b,{c,d},e}/f', 'g']
    """
    start = depth = 0
    for at, character in enumerate(text):
        depth += (character == "{") - (character == "}")
        if character == "," and depth <= 0:
            yield text[start:at]
            start, depth = at + 1, 0
    yield text[start:]


def _flag(arg: str) -> tuple[str | None, str | None]:
    """Return the name of one of Hadoop's flags and any value joined to it, or else two Nones."""
    if joined := re.fullmatch(r"-D(.+=.*)", arg, re.DOTALL):
        return "D", joined[1]
    flag = re.fullmatch(r"--?(\w+)(?:=(.*))?", arg, re.DOTALL)
    return (flag[1], flag[2]) if flag and flag[1] in FLAGS else (None, None)


def words(command: str) -> list[str]:
    """Split a program's command into its arguments.

    Hadoop uses no shell for this: a quote ends a word, and there is no escape character.

    >>> words('''awk -F"," '{print "a b"}' x\\\\ y''')
    ['awk', '-F', ',', '{print "a b"}', 'x\\\\', 'y']
    """
    found = re.findall(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""", command)
    return list(filter(None, map("".join, found)))
