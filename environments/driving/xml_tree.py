"""Parsing a user's XML file in bounded memory."""

import math
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat


def parse_xml(
    content: str | bytes, max_elements: float = math.inf, max_depth: float = math.inf
) -> Element:
    """The root element, without namespaces.

    Nothing is expanded. An entity, a default value or a namespace is written once and copied for
    each use, so with any of them a small file could fill the memory.

    Raises:
        ValueError: if the file is malformed, or past a limit. The message is a clause.
    """
    builder = TreeBuilder()
    elements = depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal elements, depth
        elements += 1
        depth += 1
        if elements > max_elements:
            raise ValueError(f"it has over {max_elements:,} elements")
        if depth > max_depth:
            raise ValueError(f"its elements are nested over {max_depth:,} deep")
        attributes.pop("xmlns", None)
        builder.start(tag.rpartition(":")[2], attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2])

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.AttlistDeclHandler = _refuse_declaration
    try:
        parser.Parse(content.lstrip(), True)
    except expat.ExpatError as error:
        raise ValueError(str(error)) from None
    return builder.close()


def _refuse_declaration(*_: object) -> NoReturn:
    raise ValueError(
        "it declares XML entities or default values, which are not read. Write them in place"
    )
