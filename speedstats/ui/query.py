"""The address holds all of a page's state, so every view is a permalink and Back undoes one step."""

from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from speedstats.answers.quantities import capitalised
from speedstats.outputs.elements import element, link

_Item = TypeVar("_Item")
_Option = TypeVar("_Option", bound=str)


def _changed(changes: Mapping[str, object]) -> dict[str, list[str]]:
    """The parameters with some replaced. One that is None or empty goes, and so does the page's number."""
    params = {name: st.query_params.get_all(name) for name in st.query_params if name != "page"}
    for name, value in changes.items():
        params[name] = [str(each) for each in (value if isinstance(value, list | tuple) else [value]) if each]
    return {name: values for name, values in params.items() if values}


def here(**changes: object) -> str:
    """The address of this page with some parameters changed."""
    return f"?{urlencode(_changed(changes), doseq=True)}"


def go(**changes: object) -> NoReturn:
    st.query_params.from_dict(_changed(changes))
    st.rerun()


def number(name: str) -> int | None:
    text = st.query_params.get(name, "").strip().removeprefix("#")
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 10 else None


def links(options: Iterable[tuple[str, str, bool]]) -> Markup:
    """Side by side, each with its words, its address and whether it is chosen."""
    each = [link(words, to, aria_current="true" if is_chosen else None) for words, to, is_chosen in options]
    return element("span", *each, look="switch")


def switch(name: str, options: Mapping[_Option, str] | list[_Option]) -> tuple[_Option, Markup]:
    """The chosen one of `options`, by default the first, and links to the others. A mapping gives labels."""
    labels = options if isinstance(options, Mapping) else {option: option for option in options}
    first, asked = next(iter(labels)), st.query_params.get(name, "").casefold()
    chosen = next((option for option in labels if option.casefold() == asked), first)
    each = ((labels[o], here(**{name: None if o == first else o}), o == chosen) for o in labels)
    return chosen, links(each) if len(labels) > 1 else Markup()


def toggle(name: str, label: str, *, default: bool = False) -> tuple[bool, Markup]:
    is_on = {"true": True, "false": False}.get(st.query_params.get(name, "").lower(), default)
    to = here(**{name: str(not is_on).lower() if is_on == default else None})
    return is_on, links([(f"{'✓' if is_on else '+'} {label}", to, is_on)])


def several(name: str, options: list[str]) -> tuple[list[str], Markup]:
    """Those of `options` that are chosen, by default all, and links that choose one."""
    asked = {value.casefold() for value in st.query_params.get_all(name)}
    chosen = [option for option in options if option.casefold() in asked]
    each = ((capitalised(option), here(**{name: option}), option in chosen) for option in options)
    return chosen or options, links([(f"Any {name}", here(**{name: None}), not chosen), *each])


def paged(items: list[_Item], size: int) -> tuple[list[_Item], Markup]:
    """The page of `items` that is asked for, and links to the pages around it."""
    last = -(-len(items) // size)
    page = max(1, min(number("page") or 1, last))
    near = sorted({1, *range(max(1, page - 3), min(last, page + 3) + 1), last})
    pages = links((str(each), here(page=each), each == page) for each in near)
    return items[(page - 1) * size : page * size], pages * (last > 1)


def select(name: str, label: str, options: list[int], **look: Any) -> int | None:
    asked = number(name) if number(name) in options else None
    if (chosen := st.selectbox(label, options, asked and options.index(asked), **look)) != asked:
        go(**{name: chosen})
    return asked


def text(name: str, label: str, suggestions: list[str], *, default: str, placeholder: str) -> str:
    asked = st.query_params.get(name, default)
    look: dict[str, Any] = {"placeholder": placeholder, "width": 175}
    if suggestions:
        options = list(dict.fromkeys(filter(None, [asked, *suggestions])))
        given = st.selectbox(label, options, 0 if asked else None, accept_new_options=True, **look)
    else:
        given = st.text_input(label, asked, **look)
    if (given or "") != asked:
        go(**{name: given})
    return asked or default
