"""Files as users save them. In each, replacing OLD with NEW must turn the first bytes into the second."""

OLD, NEW = "b = 2", "b = 20\nd = 4"


def _case(text, encoding="utf-8", line_end="\n"):
    return text.encode(encoding), text.replace(OLD, NEW.replace("\n", line_end)).encode(encoding)


CASES = {
    "utf8-crlf": _case("a = 1\r\nb = 2\r\nc = 3\r\n", line_end="\r\n"),
    "utf8-mixed": _case("a = 1\r\nb = 2\nc = 3\ne = 5\r\nf = 6\n"),
    "utf8-no-final-break": _case("a = 1\nb = 2"),
    "utf8-bom": _case("\ufeffb = 2\n"),
    "utf8-emoji": _case("a = '🙂é'; b = 2\n"),
    "utf8-odd-breaks": _case("a = '\u2028\x85'\n\x0c\n\tz\x0b\nb = 2\n"),
    "utf8-lone-cr": _case("a = '\r'\nb = 2\nc = 3\n"),
    "windows-1252": _case("# Größe der Straße, café\r\nb = 2\r\n", "cp1252", "\r\n"),
    "shift-jis": _case("# 設定ファイルを読み込んで表示する\nb = 2\n", "shift_jis"),
    "utf16-le": _case("\ufeffa = 'é🙂'\r\nb = 2\r\n", "utf-16-le", "\r\n"),
    "utf16-be": _case("\ufeffa = 'é🙂'\nb = 2\n", "utf-16-be"),
}
