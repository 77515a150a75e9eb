"""What plants write in a column of numbers besides numbers: status words, detection limits and units."""

import re

import numpy as np
import pandas as pd

BLANKS = frozenset(("", "na", "n/a", "nan", "null", "none", "#n/a", "-", "--", "?", "\N{EM DASH}", "\N{EN DASH}"))

# Historians' and OPC servers' states, spreadsheets' errors, and what C prints for no number.
_STATES = (
    r"pt created|i/?o (time ?out|error|failure)|bad([ _:(-].*|quality|value|input|data)?|uncertain.*|questionable",
    r"(comms?|communication|calc|scan|sensor|device) ?(fail(ed|ure)?|error|off|timeout|overflow|fault)",
    r"shutdown|intf ?shut|configure|out of serv(ice)?|(arc )?off-?line|disconnected|timed? ?out|set to bad|unit down",
    r"no ?(data|value|sample|result|good data.*|signal|lab data)|tag not found|snapfix|invalid( data| float)?",
    r"not (connect(ed)?|available|measured|tested|a number)|(over|under) ?(range|flow)|out of range",
    r"\(null\)|[-+]?over|burn ?out|err(or)?|fault|failed|missing|无数据|坏值|故障|通[讯信]中断|缺失|未测|无",
    r"#.+[!?]|#(nv|error|n/d|getting_data)|err:\d+|#+|\*+|\?+|-{3,}|<na>|nat|nil|n\.a\.?",
    r"[-+]?(inf|infinity|∞|nan\(ind\)|1[.,]#(inf|ind|qnan)0*)",
)
_STATUS = re.compile(rf"(\[?-?\d+\]? )?({'|'.join(_STATES)})")
_UNDETECTED = re.compile(
    r"< ?(lod|loq|dl|mdl|rl|ng|bg)|n\.? ?d\.?|bdl|bql|not detected|below (lod|loq|detection.*)|未检出"
)
_LIMIT = re.compile(r"([<≤>≥])=? ?")
_AMOUNT = re.compile(r"([$€£¥]?) ?([-+]?[\d.,]*\d(?:[eE][-+]?\d+)?)( ?)(\D.{0,15})?")
_DURATION = re.compile(r"(-?)(?:(\d+) ?(?:days?|d)[ ,]*)?(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
_UNIT = re.compile(
    r"(?i)(wt|vol|mol|at)?\.? ?[%‰]|[°º] ?[cf]?|deg\.? ?[cf]?|pp[mb]v?|[kmgh]?pa|m?bar[ga]?|psi[ga]?|ksi|rpm|hz"
    r"|[mckμu]m|[kmμ]g|lbs?|tons?|[km]w|[km]?wh|kn|nm|m[23]|ml|kv|ma|mv|ms|min|sec|hrs?|hv|hb|hrc|ntu|cp|cst|gpm|tph"
    r"|[$€£¥]|度|吨|[1a-zμ°]{1,4}[23]?/[a-z]{1,3}[23]?"
)
_LETTER_UNITS = frozenset("CFKVAWJNmgtshlL")  # which a grade such as 316L also ends in

DURATION = "h:mm:ss"  # as a unit. Its numbers are seconds


def is_status(word: str) -> bool:
    return _STATUS.fullmatch(word.lower()) is not None


def is_no_reading(cells: pd.Series) -> np.ndarray:
    return np.array([each.lower() in BLANKS or is_status(each) for each in cells.tolist()], bool)


def is_undetected(word: str) -> bool:
    return _UNDETECTED.fullmatch(word.lower()) is not None


def is_unit(word: str) -> bool:
    """As a row of units under a header has them."""
    return bool(_UNIT.fullmatch(word) or re.fullmatch(r"[(\[].*[)\]]|-+", word)) or word in _LETTER_UNITS


def without_limit(word: str) -> tuple[str, str]:
    """ "<", ">" or "", and the rest."""
    found = _LIMIT.match(word)
    return ("", word) if found is None else ("<" if found[1] in "<≤" else ">", word[found.end() :])


def without_unit(word: str) -> tuple[str, str] | None:
    """The text of a number and its unit, which may be "". A duration becomes seconds. None if it is no amount."""
    if span := _DURATION.fullmatch(word):
        days, hours, minutes, seconds = (float((each or "0").replace(",", ".")) for each in span.groups()[1:])
        milliseconds = round(1000 * (((24 * days + hours) * 60 + minutes) * 60 + seconds))
        return f"{span[1]}{milliseconds}e-3", DURATION  # which needs no decimal mark
    if (amount := _AMOUNT.fullmatch(word)) is None:
        return None
    currency, number, gap, unit = amount.groups("")
    has_decimals = "." in number or "," in number
    is_known = _UNIT.fullmatch(unit) or (unit in _LETTER_UNITS and (gap or has_decimals))
    if unit and not (is_known or (gap and has_decimals and re.fullmatch(r"[^\s\d()]+\d?", unit))):
        return None
    return number, unit.replace("º", "°").replace(" ", "") or currency
