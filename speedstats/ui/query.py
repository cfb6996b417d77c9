"""The address holds all of a page's state, so every view is a permalink and Back undoes one step."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import urlencode

import polars as pl
import streamlit as st
from markupsafe import Markup

from speedstats.outputs.elements import element, link

_Items = TypeVar("_Items", list[Any], pl.DataFrame)
_Option = TypeVar("_Option", bound=str)


def _changed(changes: Mapping[str, object]) -> dict[str, list[str]]:
    """Return the URL's parameters with `changes` applied. An empty value removes its parameter.

    `page` is dropped unless `changes` sets it, so that a new filter starts on the first page.
    """
    params = {name: st.query_params.get_all(name) for name in st.query_params if name != "page"}
    for name, value in changes.items():
        values = value if isinstance(value, list | tuple) else [value]
        params[name] = [str(each) for each in values if each]
    return {name: values for name, values in params.items() if values}


def here(**changes: object) -> str:
    """Give the address of this page with some parameters changed."""
    return f"?{urlencode(_changed(changes), doseq=True)}"


def update(**changes: object) -> None:
    st.query_params.from_dict(_changed(changes))


def text(name: str) -> str:
    return st.query_params.get(name, "").strip()


def number(name: str) -> int | None:
    digits = text(name).removeprefix("#")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) <= 10 else None


def links(options: Sequence[tuple[str, str, bool]], fewest: int = 1) -> Markup:
    """Make a row of links from (label, address, is chosen). With fewer than `fewest`, show nothing."""
    each = [link(words, to, aria_current="true" if is_chosen else None) for words, to, is_chosen in options]
    return element("span", *each, look="switch") if len(each) >= fewest else Markup()


def switch(name: str, labels: Mapping[_Option, str]) -> tuple[_Option, Markup]:
    """Return the option that the URL's parameter `name` chooses, by default the first, and links to all."""
    first, asked = next(iter(labels)), text(name).casefold()
    chosen = next((option for option in labels if option.casefold() == asked), first)
    each = [(labels[o], here(**{name: None if o == first else o}), o == chosen) for o in labels]
    return chosen, links(each, 2)


def toggle(name: str, label: str, *, default: bool = False, offered: bool = True) -> tuple[bool, Markup]:
    """Return whether the URL's parameter `name` is on, and a link that flips it.

    If it is not `offered`, the link is shown only while the setting differs from its default.
    """
    is_on = {"true": True, "false": False}.get(text(name).lower(), default)
    to = here(**{name: str(not is_on).lower() if is_on == default else None})
    flip = links([(f"✓ {label}" if is_on else label, to, is_on)])
    return is_on, flip if offered or is_on != default else Markup()


def paged(items: _Items, size: int) -> tuple[_Items, Markup]:
    """Return the page of `items` that is asked for, and links to the pages around it."""
    last: int = -(-len(items) // size)
    page: int = max(1, min(number("page") or 1, last))
    first, stop = (page - 1) * size, min(page * size, len(items))
    targets = {"First": 1, "Previous": page - 1, "Next": page + 1, "Last": last}
    others = [(word, here(page=to), False) for word, to in targets.items() if 1 <= to <= last and to != page]
    count = element("span", f"{first + 1:,} to {stop:,} of {len(items):,}", look="quiet")
    return items[first:stop], links(others) + count if others else Markup()
