"""Text as people save it: UTF-8, unless a byte order mark says UTF-16."""

import codecs


def decode(data: bytes) -> str:
    """Empty if it holds no text. A character that the end cuts in two is left out."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data).replace("\r\n", "\n")
    except UnicodeError:
        return ""
    return text if text.strip() and "\0" not in text else ""
