"""Holds what a command's tasks need to know, and decides whether the engine can run it exactly."""

import os
import re
from dataclasses import dataclass

from ..errors import SettingError
from . import keyspec
from .command_line import REDUCES, CommandLine, words

COMPARATOR = "mapreduce.job.output.key.comparator.class"
PARTITIONER = "mapred.partitioner.class"
KEY_SEPARATOR = "mapreduce.map.output.key.field.separator"
REDUCER_SEPARATOR = "stream.reduce.input.field.separator"
OUTPUT_SEPARATOR = "mapreduce.output.textoutputformat.separator"
COMPRESS = "mapreduce.output.fileoutputformat.compress"
CODEC = "mapreduce.output.fileoutputformat.compress.codec"
JAVA_CLASS = re.compile(r"([a-z_]\w*\.)+[A-Z][\w$]*")

# Tasks do what these ask, so Hadoop must not see them: it would apply them to the packs.
SHUFFLE_SETTINGS = re.compile(
    r"stream\.(num\.)?(map\.output|reduce\.input)|mapreduce\.partition\.key|num\.key\.fields"
    rf"|{KEY_SEPARATOR}|{COMPARATOR}|{PARTITIONER}"
)
OUTPUT_SETTINGS = re.compile(rf"stream\.(num\.)?reduce\.output|{OUTPUT_SEPARATOR}")
# These put Java code or another protocol between the user's programs.
JAVA_SETTINGS = re.compile(
    r"stream\.(io\.identifier|stderr\.reporter|\w+\.streamprocessor)|.*\.group\.comparator\.class"
    r"|mapred\.(mapper|reducer|combiner|map\.runner)\.class|mapreduce\.(map|reduce)\.skip\."
    r"|mapreduce\.job\.(partitioner|combine|map|reduce|map\.output\.collector)\.class"
    r"|mapreduce\.map\.output\.(key|value)\.class"
)
# Only Hadoop can act on these.
HADOOPS_FLAGS = ("inputformat", "outputformat", "inputreader", "mapdebug", "reducedebug")
LOCAL_CODECS = {"GzipCodec": ".gz", "BZip2Codec": ".bz2"}


@dataclass(frozen=True)
class StreamingConfig:
    """A command's programs, settings and variables, as plain data that travels in the plan."""

    mapper: str
    combiner: str | None
    reducer: str | None  # None passes the records on, and "aggregate" is Hadoop's own
    settings: dict[str, str]
    variables: dict[str, str]
    is_lazy: bool  # whether a task with no output leaves no part
    writes_text: bool  # False if an -outputformat needs Hadoop to split keys from values
    home: str | None = None  # where the command was run, if its tasks are on that machine

    @classmethod
    def of(
        cls, command: CommandLine, settings: dict[str, str], home: str | None
    ) -> StreamingConfig:
        reducer = command.one("reducer")
        if reducer == "NONE" or _is_class(reducer, "IdentityReducer"):
            reducer = None
        elif reducer and reducer.lower() == "aggregate":
            reducer = "aggregate"
        combiner = None if reducer == "aggregate" else command.one("combiner")
        if partitioner := command.one("partitioner"):
            settings = {**settings, PARTITIONER: partitioner}
        format = command.one("outputformat")
        writes_text = not format or _is_class(format, "TextOutputFormat")
        variables, is_lazy = dict(command.pairs("cmdenv")), "lazyOutput" in command.given
        mapper = command.one("mapper") or ""
        return cls(mapper, combiner, reducer, settings, variables, is_lazy, writes_text, home)

    def get(self, name: str, default: str = "") -> str:
        return self.settings.get(name) or default

    def number(self, name: str, default: int) -> int:
        try:
            return int(self.get(name, str(default)))
        except ValueError:
            raise SettingError(f"{name} is {self.get(name)!r}, which is not a number") from None

    def separator(self, name: str) -> bytes:
        return os.fsencode(self.get(name, "\t"))

    def is_on(self, name: str, default: bool = False) -> bool:
        return {"true": True, "false": False}.get(self.get(name).strip().lower(), default)

    def is_withheld(self, name: str) -> bool:
        """Return whether the tasks apply this setting, so that Hadoop must not be given it."""
        return bool(
            SHUFFLE_SETTINGS.match(name) or (self.writes_text and OUTPUT_SETTINGS.match(name))
        )

    @property
    def shuffles(self) -> bool:
        return self.get(REDUCES).strip() != "0"

    @property
    def sort_specs(self) -> list[keyspec.KeySpec]:
        if not _is_class(self.get(COMPARATOR), "KeyFieldBasedComparator"):
            return []
        return keyspec.parse(self.get("mapreduce.partition.keycomparator.options"))

    @property
    def partition_specs(self) -> list[keyspec.KeySpec] | None:
        """The partitioner's `-k` options, or None for Hadoop's default partitioner."""
        if not _is_class(self.get(PARTITIONER), "KeyFieldBasedPartitioner"):
            return None
        if self.get("num.key.fields.for.partition"):
            count = self.number("num.key.fields.for.partition", 0)
            return [keyspec.KeySpec(last_field=count)] if count > 0 else []
        return keyspec.parse(self.get("mapreduce.partition.keypartitioner.options"))

    @property
    def suffix(self) -> str | None:
        """The suffix of the parts' file names, or None if only Hadoop has their codec."""
        return LOCAL_CODECS.get(self.get(CODEC).rpartition(".")[2]) if self.is_on(COMPRESS) else ""


def reason_for_stock(command: CommandLine, config: StreamingConfig, is_hadoop: bool) -> str | None:
    """Return why the engine cannot or need not run a command, or None if it should."""
    for name in ("background", "tokenCacheFile"):
        if is_hadoop and name in command.given:
            return f"it has -{name}"
    if is_hadoop and not config.shuffles:
        return "it has no reducers, so there is nothing to sort"
    for role in ("mapper", "combiner", "reducer"):
        if reason := _not_an_executable(role, getattr(config, role), command):
            return reason
    for name in filter(JAVA_SETTINGS.match, config.settings):
        return f"{name} is set"
    try:
        reason = _unknown_framing(config) or (_unknown_order(config) if config.shuffles else None)
    except ValueError as error:
        return f"one of its settings cannot be read ({error})"
    return reason or (None if is_hadoop else _needs_java(command, config))


def _is_class(name: str | None, short_name: str) -> bool:
    packages = r"org\.apache\.hadoop\.(mapred|mapred\.lib|mapreduce\.lib\.partition)\."
    return bool(re.fullmatch(packages + short_name, (name or "").strip()))


def _not_an_executable(role: str, text: str | None, command: CommandLine) -> str | None:
    """Return why a mapper, combiner or reducer is not a program that a task can start."""
    if text is None:
        return None
    if not words(text):
        return f"it has no {role}"
    is_shipped = any(path.endswith(text) for path in command.listed("file", "files"))
    may_be_in_a_jar = "libjars" in command.given and re.fullmatch(r"[A-Z]\w*", text)
    if not is_shipped and (JAVA_CLASS.fullmatch(text) or may_be_in_a_jar):
        return f"its {role} is the Java class {text}"
    return None


def _unknown_framing(config: StreamingConfig) -> str | None:
    """Return why the records between the programs are not lines that the tasks can read."""
    formats = {"stream.map.output": ["text", "keyonlytext"]}
    if config.shuffles:
        formats = {"stream.map.output": ["text"], "stream.reduce.input": ["text"]}
        is_plain = config.combiner or config.reducer in (None, "aggregate")
        formats["stream.reduce.output"] = ["text"] if is_plain else ["text", "keyonlytext"]
    for name, known in formats.items():
        if config.get(name, "text").lower() not in known:
            return f"{name} is {config.get(name)}"
    for phase in ("map", "reduce"):
        config.number(f"stream.num.{phase}.output.key.fields", 1)
    if not config.writes_text and config.reducer in (None, "aggregate"):
        return "its -outputformat takes its records from a Java reducer"
    return None


def _unknown_order(config: StreamingConfig) -> str | None:
    """Return why the tasks cannot sort or partition the keys as the command asks."""
    comparator, partitioner = config.get(COMPARATOR), config.get(PARTITIONER)
    if comparator and not _is_class(comparator, "KeyFieldBasedComparator"):
        return f"its comparator is {comparator}"
    if partitioner and not _is_class(partitioner, "(KeyFieldBased|Hash)Partitioner"):
        return f"its partitioner is {partitioner}"
    if config.sort_specs and config.reducer == "aggregate":
        return "it has both aggregate and a comparator"
    has_specs = config.partition_specs or config.sort_specs
    if has_specs and len(config.get(KEY_SEPARATOR, "\t").encode()) > 1:
        return f"{KEY_SEPARATOR} is longer than one byte"  # Hadoop then miscounts the fields
    return None


def _needs_java(command: CommandLine, config: StreamingConfig) -> str | None:
    """Return why only Hadoop can read the command's input or write its output."""
    format = command.one("inputformat")
    if format and format != "TextInputFormat" and not _is_class(format, "TextInputFormat"):
        return f"its input format is {format}"
    if not config.writes_text:
        return f"its output format is {command.one('outputformat')}"
    if "inputreader" in command.given:
        return "it has -inputreader"
    if config.get("textinputformat.record.delimiter"):
        return "textinputformat.record.delimiter is set"
    if config.get("stream.map.input", "text") != "text":
        return f"stream.map.input is {config.get('stream.map.input')}"
    if not config.is_on("stream.map.input.ignoreKey", default=True):
        return "stream.map.input.ignoreKey is false"
    if config.suffix is None:
        return "its output is compressed by a codec other than gzip or bzip2"
    return None
