"""The three ways in which `perf stat` prints a count: as text, with -x, and with -j."""

import re
from collections.abc import Callable
from dataclasses import dataclass

_ABSENT = r"<not (?:counted|supported)>"
_UNIT = r"(?:msec|[mun]s|Joules|[KMG]i?B|[Bb]ytes|Watts|Hz|MHz)"
_PLACE = r"CPU\d+|[SN]\d+(?:-[A-Z]+\d+)*"
_GROUPED = r"\d+(?:[.,'\u2019\xa0\u202f ]\d{2,3}(?!\S*[a-zA-Z]))*"
_TEXT = re.compile(
    rf"\s*(?:(?P<interval>\d+\.\d{{9}})\s+)?(?:(?P<cpu>CPU\d+)\s+|(?P<place>{_PLACE})\s+\d+\s+)?"
    rf"(?P<value>{_ABSENT}|{_GROUPED})\s+(?:(?P<unit>{_UNIT})\s+)?(?P<event>[^\s#]+)(?P<rest>.*)"
)
_SHARE = re.compile(r"[(\[]\s*(\d+[.,]\d+)%[)\]]\s*$")
_JSON_PAIR = re.compile(r'"([^"]+)"\s*:\s*(?:"([^"]*)"|(\d+(?:[.,]\d+)?))')
SEPARATORS = (",", ";", "\t", "|", " ", ":")


@dataclass(frozen=True)
class Count:
    """One event's line."""

    event: str
    value: int | float | None
    unit: str = ""
    running_percent: float = 100.0
    interval: str = ""  # when it ended, with -I
    place: str = ""  # the CPU, core or socket, with -A and the like
    is_mean: bool = False


Parser = Callable[[str], Count | None]


def decimal(text: str) -> float:
    """Read a number that has no grouping, in any locale."""
    return float(text.replace(",", "."))


def _ungrouped(text: str) -> int | float | None:
    if text.startswith("<"):
        return None
    whole, _, fraction = text.replace(",", ".").partition(".")
    return decimal(text) if fraction.strip("0") or len(whole) > 18 else int(whole)


def parse_text(line: str) -> Count | None:
    if not (match := _TEXT.fullmatch(line)):
        return None
    value = match["value"]
    if not value.startswith("<"):
        # Whatever the locale, perf prints two decimals or none, and a last group has three digits.
        fraction = re.search(r"[.,](\d\d)$", value)
        digits = re.sub(r"\D", "", value[: fraction.start()] if fraction else value)
        value = f"{digits}.{fraction[1]}" if fraction else digits
    share = _SHARE.search(match["rest"])
    return Count(
        event=match["event"],
        value=_ungrouped(value),
        unit=match["unit"] or "",
        running_percent=decimal(share[1]) if share else 100.0,
        interval=match["interval"] or "",
        place=match["cpu"] or match["place"] or "",
        is_mean="+-" in match["rest"],
    )


def separated_parser(separator: str) -> Parser:
    """Return a parser for -x. It goes by shape, since fields may hold the separator."""
    mark = re.escape(separator)
    pattern = re.compile(
        rf"\s*(?:(?P<interval>\d+\.\d{{9}}){mark})?"
        rf"(?:(?P<cpu>CPU\d+){mark}|(?P<place>{_PLACE}){mark}\d+{mark})?"
        rf"(?P<value>{_ABSENT}|\d+(?:[.,]\d+)?){mark}(?P<unit>{_UNIT})?{mark}"
        rf"(?P<event>[\w.-]+/[^/]*/\w*|\w[\w.-]*(?::[\w.-]+)*?){mark}(?:[^\d\s][^{mark}]*{mark})?"
        rf"(?:(?P<spread>\d+[.,]\d+)%{mark})?\d+{mark}(?P<share>\d{{1,3}}[.,]\d\d)(?:{mark}.*|\s*)"
    )

    padding = re.compile(rf'"|(?<={mark}) +' if separator != " " else '"')  # from a spreadsheet

    def parse(line: str) -> Count | None:
        line = padding.sub("", line)
        if not (match := pattern.fullmatch(line)):
            return None
        return Count(
            event=match["event"],
            value=_ungrouped(match["value"]),
            unit=match["unit"] or "",
            running_percent=decimal(match["share"]),
            interval=match["interval"] or "",
            place=match["cpu"] or match["place"] or "",
            is_mean=match["spread"] is not None or bool(re.search(rf"\d%(?:{mark}|$)", line)),
        )

    return parse


def parse_json(line: str) -> Count | None:
    """Read a line of -j by pattern: with a decimal comma it is not valid JSON."""
    fields = {key: text or number for key, text, number in _JSON_PAIR.findall(line)}
    value = fields.get("counter-value", "")
    share = fields.get("pcnt-running", "100")
    numbers_fit = re.fullmatch(
        rf"(?:{_ABSENT}|\d+(?:[.,]\d+)?) \d+(?:[.,]\d+)?", f"{value} {share}"
    )
    if not (numbers_fit and fields.get("event") and line.rstrip(" ,]").endswith("}")):
        return None
    places = [fields[key] for key in ("core", "die", "socket", "node", "thread") if key in fields]
    return Count(
        event=fields["event"],
        value=_ungrouped(value),
        unit=fields.get("unit", ""),
        running_percent=decimal(share),
        interval=fields.get("interval", ""),
        place=f"CPU{fields['cpu']}" if "cpu" in fields else "".join(places[:1]),
        is_mean="variance" in fields,
    )
