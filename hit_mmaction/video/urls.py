"""Show a stream's URL without the passwords, keys and tokens that it may hold."""

import re
from urllib.parse import quote, unquote

_HOST = re.compile(r"(\[[\da-f:.]+\]|[\w.-]*)(:\d{1,5})?(?=$|[/?#;\s])", re.I)
_PARAMETER = re.compile(r"[=&;:@]")
_SECRET_WORD = re.compile(r"secret|token|passw|pwd|^(stream|api)?key\d*$|^(auth|pass|sig)$", re.I)
# Up to two words, each with a number: cam2, h264Preview, 20240501T120000.
_PLAIN_PIECE = re.compile(r"\d{0,14}((?:[^\W\d_]{1,15})\d{0,8})?([^\W\d_]{0,15})")
_GROUPED_KEY = re.compile(r"([a-z\d]{4}-){3}[a-z\d]{4}", re.I)
_MAX_CAPITALS = 2  # inside a word, as in myLiveStream


def split_url(url: str) -> tuple[str, str, str, str]:
    """Scheme, user info, host with port, and the rest. The password may hold any character."""
    scheme, _, rest = url.strip().partition(":")
    rest = rest.lstrip("/")
    starts = [0, *(at.end() for at in re.finditer("@", rest))]
    for start in starts:
        host = _HOST.match(rest, start)
        # A later @ ends the user info, unless it is in the value of a parameter.
        if host and not re.match(r"[^=]*@", rest[host.end() :]):
            return scheme, rest[: max(start - 1, 0)], host[0], rest[host.end() :]
    return scheme, "", "", rest


def openable_url(url: str) -> str:
    """The URL with its password escaped, where FFmpeg would take part of it for the host."""
    scheme, user, host, rest = split_url(url)
    is_path = re.match(r"[\w.-]+(:\d+)?/", user) and user.endswith("/")  # as in host/@name
    if not re.search("[/?#]", user) or ":" not in user or is_path:
        return url
    return f"{scheme}://{re.sub('[/?#@]', lambda found: quote(found[0], ''), user)}@{host}{rest}"


def public_url(url: str) -> str:
    """The scheme, the host, and the parts of the path that are plainly names."""
    scheme, _, host, rest = split_url(url)
    path = re.split(r"[?#]", rest if host else "")[0]
    parts = [unquote(part) for part in path.split("/") if part]
    kind = scheme.lower()
    if kind.startswith("rtmp"):  # The application, which the stream's key follows.
        parts = parts[:1] if len(parts) > 1 else []
    elif not kind.startswith(("rtsp", "http")):
        parts = []
    shown: list[str] = []
    for place, part in enumerate(parts):
        if kind.startswith("http") and place < len(parts) - 1:
            # Any folder may be a token. A slash in a parameter's value leaves nothing safe.
            shown = ["..."]
            if "=" in part and not re.fullmatch(r"[\w-]+\.[a-z\d]{2,5}", parts[-1]):
                break
            continue
        name = part.partition(";")[0]
        if _is_plain(name):
            shown.append(name)
        if name != part or not _is_plain(name):
            break
    return "/".join([f"{scheme}://{host}", *shown])


def _is_plain(name: str) -> bool:
    """Whether this reads like a name that a person chose, with no parameter in it."""
    if not name or _PARAMETER.search(name) or _GROUPED_KEY.search(name):
        return False
    return all(
        _PLAIN_PIECE.fullmatch(piece)
        and not _SECRET_WORD.search(piece)
        and len(re.findall("[a-z][A-Z]", piece)) <= _MAX_CAPITALS
        for piece in re.split(r"[-_. ]", name.removesuffix(".m3u8"))
    )
