"""Streamlit reads labels and messages as Markdown. Users' text must go through here."""

import html
import re
from typing import Literal

import streamlit as st


def literal(name: str) -> str:
    """A code span. Backslashes would not do: Streamlit would still turn `--` into a dash."""
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {' '.join(name.split())} {fence}"


def say(text: str, tone: Literal["error", "note", "plain", "quiet"] = "note") -> None:
    role = "alert" if tone == "error" else "note"
    st.html(f'<p class="said {tone}" role="{role}">{html.escape(text)}</p>')
