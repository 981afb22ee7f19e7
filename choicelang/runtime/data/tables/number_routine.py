# mypy: ignore-errors
"""Reading the numbers in lines of text. `runtime/execution/routines.py` compiles this file, and nothing imports it.

A whole number below 2^53 and a power of ten up to 10^22 are both exact as doubles. So one division or product gives the
nearest double to what is written (Clinger's fast path). At any other cell the routine gives up.

The text ends in a line feed, at which every loop stops.
"""

from math import nan

from choicelang.runtime.data.tables.plain_numbers import LARGEST_POWER, SKIPPED, WHOLE

Integers = Numbers = Text = object
ZERO, POINT, MINUS, PLUS, QUOTE, FEED, RETURN, CAPITAL_N, CAPITAL_A, CAPITAL_E, SMALL_E = b'0.-+"\n\rNAEe'
MOST_DIGITS = 18  # more could overflow an integer
EXACT = 2**53


def parse(
    lines: Text,
    separator: int,
    width: int,
    height: int,
    top: int,  # the row of `fractions` for the first line
    kinds: Integers,  # [column]
    places: Integers,  # [column], among those of its kind
    tens: Numbers,  # [whether negative, power]
    fractions: Numbers,  # [place, row]
    wholes: Numbers,  # [place, line]
    blanks: Integers,  # [column], to which each blank cell adds one
    lines_read: Integers,  # [1], short of `height` if it gave up
):
    """Read `height` lines of `width` cells."""
    at = 0
    for line in range(height):
        for column in range(width):
            kind = kinds[column]
            if kind == SKIPPED:
                if lines[at] == QUOTE:
                    while lines[at] == QUOTE:  # again after a doubled quote
                        at += 1
                        while lines[at] != QUOTE:
                            if lines[at] == FEED:
                                return
                            at += 1
                        at += 1
                else:
                    while lines[at] != separator and lines[at] > RETURN and lines[at] != QUOTE:
                        at += 1
            else:
                start = at
                negative = 0 + (lines[at] == MINUS)
                at += negative
                digits, n_digits, power = 0, -at, 0
                while ZERO <= lines[at] <= ZERO + 9:
                    digits = 10 * digits + lines[at] - ZERO
                    at += 1
                n_digits += at
                if kind != WHOLE and lines[at] == POINT:
                    at += 1
                    while ZERO <= lines[at] <= ZERO + 9:
                        digits = 10 * digits + lines[at] - ZERO
                        power -= 1
                        at += 1
                    n_digits -= power
                if n_digits > MOST_DIGITS or digits >= EXACT:
                    return
                if n_digits == 0:
                    if lines[at] == CAPITAL_N and lines[at + 1] == CAPITAL_A:
                        start += 2
                        at += 2
                    if at > start:
                        return
                    blanks[column] += 1
                    value = nan
                elif kind == WHOLE:
                    value = digits * tens[negative, 0]
                else:
                    if lines[at] == SMALL_E or lines[at] == CAPITAL_E:
                        if not (
                            (lines[at + 1] == MINUS or lines[at + 1] == PLUS) and ZERO <= lines[at + 2] <= ZERO + 9
                        ):
                            return
                        sign, exponent = 1 - 2 * (lines[at + 1] == MINUS), 0
                        at += 2
                        while ZERO <= lines[at] <= ZERO + 9 and exponent <= LARGEST_POWER:
                            exponent = 10 * exponent + lines[at] - ZERO
                            at += 1
                        power += sign * exponent
                        if max(power, -power) > LARGEST_POWER:
                            return
                    value = digits * tens[negative, power] if power > 0 else digits / tens[negative, -power]
                if kind == WHOLE:
                    wholes[places[column], line] = value
                else:
                    fractions[places[column], top + line] = value
            if column < width - 1:
                if lines[at] != separator:
                    return
            else:
                at += lines[at] == RETURN
                if lines[at] != FEED:
                    return
            at += 1
        lines_read[0] = line + 1
