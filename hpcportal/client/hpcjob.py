#!/usr/bin/env python3
"""Ask hpcportal about your jobs, from the login node.

usage: hpcjob                  list your recent jobs
       hpcjob JOB_ID           did it use what it asked for, or why is it waiting?
       hpcjob cost SCRIPT      what will this job script cost?
       hpcjob fix SCRIPT       show the advised change to it; --write makes it
       hpcjob login            sign in, with a short code or a pasted token

Add --cluster NAME where the portal has several clusters.
The token comes from HPCPORTAL_TOKEN, or else from ~/.config/hpcportal/token.
"""

import argparse
import base64
import contextlib
import getpass
import http.client
import json
import os
import select
import shutil
import socket
import sys
import tempfile
import termios
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path

# The portal fills this in as it serves the file.
PORTAL_URL = "https://portal.invalid"
TIMEOUT_SECONDS = 60
POLL_SECONDS = 2
MAX_SCRIPT_BYTES = 2**20
CONFIG_FOLDER = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
TOKEN_FILE = CONFIG_FOLDER / "hpcportal" / "token"
WHERE_TO_GET_A_TOKEN = f"Make a token at {PORTAL_URL}/account/"


class HpcjobError(Exception):
    pass


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would send the token on to wherever a redirect leads."""

    def redirect_request(self, *arguments: object) -> None:
        return None


def ask(token: str, path: str, query: "dict[str, str]", script: "bytes | None" = None) -> bytes:
    if not token.isalnum() or max(token) > "z":
        raise HpcjobError(f"That is not a token. {WHERE_TO_GET_A_TOKEN}")
    return call(f"api/v1/text/{path}", query, script, {"Authorization": f"Bearer {token}"})


def call(
    path: str, query: "dict[str, str]", body: "bytes | None", headers: "dict[str, str]"
) -> bytes:
    parameters = urllib.parse.urlencode(query, errors="surrogateescape")
    url = f"{PORTAL_URL}/{path}?{parameters}"
    headers = {"Content-Type": "text/plain", **headers}
    request = urllib.request.Request(url, data=body, headers=headers)
    opener = urllib.request.build_opener(NoRedirects)
    try:
        with opener.open(request, timeout=TIMEOUT_SECONDS) as response:
            if response.headers.get_content_type() not in ("text/plain", "application/json"):
                raise HpcjobError(f"Something other than the portal answered at {PORTAL_URL}.")
            return bytes(response.read())
    except urllib.error.HTTPError as refusal:
        raise HpcjobError(reason_for(refusal)) from None
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise HpcjobError(f"{PORTAL_URL} cannot be reached: {cause}") from None


def reason_for(refusal: urllib.error.HTTPError) -> str:
    if refusal.code == http.HTTPStatus.UNAUTHORIZED:
        return "The portal does not take this token. It may have expired. Run `hpcjob login`."
    try:
        return str(json.loads(refusal.read().decode())["detail"])
    except (ValueError, KeyError, TypeError):
        return f"{PORTAL_URL} answered {refusal.code} {refusal.reason}."


def find_token() -> str:
    if os.environ.get("HPCPORTAL_TOKEN"):
        return os.environ["HPCPORTAL_TOKEN"].strip()
    if TOKEN_FILE.exists():
        return saved_token()
    if sys.stdin.isatty():
        return log_in()
    raise HpcjobError(f"There is no token yet. Run `hpcjob login`, or see {PORTAL_URL}/account/")


def saved_token() -> str:
    if TOKEN_FILE.stat().st_mode & 0o077:
        raise HpcjobError(
            f"Other people may have read {TOKEN_FILE}.\n"
            f"Run `chmod 600 {TOKEN_FILE}`, or better, `hpcjob login` with a new token."
        )
    return TOKEN_FILE.read_text(errors="replace").strip()


def log_in() -> str:
    with typing_hidden():
        # A token may be piped in, and then no code is needed.
        token = pasted_token(wait_seconds=0.2) or approved_or_pasted_token()
    # A token that the portal refuses must not replace one that works.
    ask(token, "jobs", {})
    TOKEN_FILE.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A temporary file has mode 600 from its first moment.
    with tempfile.NamedTemporaryFile("w", dir=str(TOKEN_FILE.parent), delete=False) as file:
        file.write(token + "\n")
    Path(file.name).replace(TOKEN_FILE)
    print(f"The token is saved in {TOKEN_FILE}.", file=sys.stderr)
    return token


@contextlib.contextmanager
def typing_hidden() -> "Iterator[None]":
    if not sys.stdin.isatty():
        yield
        return
    usual = termios.tcgetattr(sys.stdin)
    hidden = list(usual)
    local_modes = 3
    hidden[local_modes] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, hidden)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, usual)


def pasted_token(wait_seconds: float) -> str:
    """Wait for a line of input, and return "" if none comes."""
    is_ready, _, _ = select.select([sys.stdin], [], [], wait_seconds)
    if not is_ready:
        return ""
    token = sys.stdin.readline().strip()
    if not token:
        # Input that has ended is always ready.
        time.sleep(wait_seconds)
    return token


def approved_or_pasted_token() -> str:
    """The portal ends the wait with a refusal, once the code has expired."""
    who = {"login": own_login(), "host": socket.gethostname()}
    sign_in = json.loads(call("client/login", who, b"", {}).decode())
    print(
        f"Open {PORTAL_URL}/terminal/ and type this code within {sign_in['minutes']} minutes:\n\n"
        f"    {sign_in['code']}\n\n"
        "Waiting for you to approve it. If you have a token, you can paste it here instead.",
        file=sys.stderr,
        flush=True,
    )
    while True:
        token = pasted_token(POLL_SECONDS)
        if token:
            return token
        answer = json.loads(call("client/token", {}, sign_in["secret"].encode(), {}).decode())
        if answer["token"]:
            print(f"You are signed in as {answer['name']}.", file=sys.stderr)
            return str(answer["token"])


def own_login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # In a container, a user may have no name.
        return ""


def read_script(path: str) -> bytes:
    with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
        script = file.read(MAX_SCRIPT_BYTES + 1)
    if len(script) > MAX_SCRIPT_BYTES:
        raise HpcjobError(f"{path} is too large to be a job script.")
    return script


def place_of(path: str) -> "dict[str, str]":
    """The portal tells a script from others of its name by where it lies."""
    if path == "-":
        return {}
    folder = Path.cwd()
    return {
        "name": path,
        "path": str(folder / path),
        "real_path": str(Path(path).resolve()),
        "folder": str(folder),
    }


def fix(path: str, query: "dict[str, str]", is_to_write: bool) -> bytes:
    script = read_script(path)
    answer = json.loads(ask(find_token(), "fix", dict(query, **place_of(path)), script).decode())
    text = str(answer["text"]).encode(errors="replace") + b"\n"
    if "script" not in answer:
        return text
    # Only here can a link to the script that ran be told from a copy of it.
    ran_as = os.fsdecode(answer["ran_as"].encode())
    if ran_as.startswith("/") and os.access(ran_as, os.F_OK) and not Path(ran_as).samefile(path):
        raise HpcjobError(
            f"Nothing was changed. {path} has never run.\nThe runs like it were of {ran_as}."
        )
    last_line = b"Nothing was changed. Add --write to make this change."
    if is_to_write:
        replace_file(Path(path).resolve(), script, base64.b64decode(answer["script"]))
        last_line = b"The change is made."
    return b"\n".join([text, base64.b64decode(answer["diff"]), last_line, b""])


def replace_file(path: Path, old_content: bytes, content: bytes) -> None:
    """Whatever goes wrong, the file is left whole: either as it was, or as it is to be."""
    if not os.access(path, os.W_OK):
        raise HpcjobError(f"Nothing was changed. You may not write to {path}.")
    descriptor, name = tempfile.mkstemp(prefix=".hpcjob-", dir=str(path.parent))
    try:
        with os.fdopen(descriptor, "wb") as file:
            status = path.stat()
            for uid, gid in ((-1, status.st_gid), (status.st_uid, -1)):
                with contextlib.suppress(PermissionError):
                    os.fchown(descriptor, uid, gid)
            shutil.copystat(str(path), name)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        if path.read_bytes() != old_content:
            raise HpcjobError(f"Nothing was changed, because {path} was edited meanwhile.")
        Path(name).replace(path)
    except BaseException:
        Path(name).unlink()
        raise


def answer_to(argv: "list[str]") -> bytes:
    parser = argparse.ArgumentParser(
        prog="hpcjob", usage="hpcjob [JOB_ID | cost SCRIPT | fix SCRIPT | login]", add_help=False
    )
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("--cluster", default="")
    parser.add_argument("--write", action="store_true")
    options, words = parser.parse_known_args(argv)
    query = {"cluster": options.cluster}
    if options.help or words == ["help"]:
        return __doc__.encode()
    if options.write and (words[:1] != ["fix"] or "-" in words):
        parser.error("--write is for `fix SCRIPT`, where SCRIPT is a file")
    if not words:
        return ask(find_token(), "jobs", query)
    if words == ["login"]:
        log_in()
        return b""
    if len(words) == 2 and words[0] == "cost":
        script = read_script(words[1])
        return ask(find_token(), "cost", dict(query, **place_of(words[1])), script)
    if len(words) == 2 and words[0] == "fix":
        return fix(words[1], query, options.write)
    if len(words) == 1 and words[0][:1].isdigit():
        return ask(find_token(), "job", dict(query, job_id=words[0]))
    return parser.error("give a job's id, `cost SCRIPT`, `fix SCRIPT`, `login`, or nothing")


def main() -> None:
    try:
        # The answer stays UTF-8, since Python 3.6 can print only ASCII in the C locale.
        with os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(answer_to(sys.argv[1:]))
    except BrokenPipeError:
        # The reader, such as `head`, has had enough.
        pass
    except HpcjobError as error:
        sys.exit(f"hpcjob: {error}")
    except OSError as error:
        sys.exit(f"hpcjob: {error.filename or 'the output'}: {error.strerror}")
    except (KeyboardInterrupt, EOFError):
        sys.exit(130)


if __name__ == "__main__":
    main()
