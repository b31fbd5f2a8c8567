"""Reads the command-line arguments that the joins share."""

import argparse

from mrhash.step import Side

SIDES: tuple[Side, Side] = ("left", "right")


def delimiter(text: str) -> str:
    r"""Return the one character that an argument names.

    >>> delimiter(r"\t"), delimiter("tab"), delimiter(";")
    ('\t', '\t', ';')
    """
    character = "\t" if text.lower() in (r"\t", "tab") else text
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one ASCII character, or is a quote")
    return character


def columns(text: str) -> list[str]:
    names = text.split(",")
    if not all(names) or len(set(names)) < len(names):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of different columns")
    return names


def key_columns(options: argparse.Namespace) -> tuple[list[str], list[str]] | None:
    """Return the left and right key columns, or None if they are missing or do not pair up."""
    left, right = options.left_on or options.on, options.right_on or options.on
    return (left, right) if left and right and len(left) == len(right) else None
