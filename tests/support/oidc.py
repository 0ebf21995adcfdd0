"""An OpenID Connect provider that signs in whoever its `claims` describe."""

import json
import threading
import time
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

CLIENT_ID = "portal"
CLIENT_SECRET = "s3cret:+"
BASIC_CREDENTIALS = "Basic " + b64encode(b"portal:s3cret%3A%2B").decode()


def new_key():
    return rsa.generate_private_key(65537, 2048)


def public_key(key, **details):
    return RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | details


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.key = new_key()
        self.reset()

    def reset(self):
        self.claims = {}
        self.token_header = {"kid": "k"}
        self.published_keys = [public_key(self.key, kid="k", alg="RS256")]
        # Where it looks for the client's secret: "form", "basic", or None to refuse every client.
        self.takes_secret_by = "form"

    def portal_settings(self):
        url = f"http://127.0.0.1:{self.server_port}"
        return {
            "OIDC_CLIENT_ID": CLIENT_ID,
            "OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "OIDC_AUTHORIZATION_URL": f"{url}/authorize",
            "OIDC_TOKEN_URL": f"{url}/token",
            "OIDC_USERINFO_URL": f"{url}/userinfo",
            "OIDC_JWKS_URL": f"{url}/jwks",
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/authorize":
            self.send_back(dict(parse_qsl(url.query)))
        elif url.path == "/jwks":
            self.reply({"keys": self.server.published_keys})
        else:
            self.reply({"sub": "1"} | self.server.claims)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        form = dict(parse_qsl(body.decode()))
        if not self.knows_the_client(form):
            self.reply({"error": "invalid_client"}, status=401)
            return
        claims = {"sub": "1", "aud": CLIENT_ID, "nonce": form["code"], "exp": time.time() + 60}
        claims |= self.server.claims
        id_token = jwt.encode(claims, self.server.key, "RS256", headers=self.server.token_header)
        self.reply({"access_token": "a", "id_token": id_token})

    def knows_the_client(self, form):
        if self.server.takes_secret_by == "basic":
            return self.headers["Authorization"] == BASIC_CREDENTIALS
        if self.server.takes_secret_by == "form":
            return form.get("client_secret") == CLIENT_SECRET
        return False

    def send_back(self, asked):
        # The code carries the nonce, so that there is nothing to remember.
        answer = urlencode({"code": asked["nonce"], "state": asked["state"]})
        self.send_response(302)
        self.send_header("Location", f"{asked['redirect_uri']}?{answer}")
        self.end_headers()

    def reply(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def running_provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield provider
        provider.shutdown()
