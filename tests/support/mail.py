"""A real mail server on loopback, whose answers a test can choose."""

import asyncio
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.services import free_port


class _CountingController(Controller):
    def factory(self):
        self.handler.connections += 1
        return super().factory()


class MailServer:
    def __init__(self):
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.received = []
        # By address: the reply to RCPT, such as "550 No such user".
        self.refusals = {}
        # The replies to MAIL and to DATA, where they are not to be "250 OK".
        self.sender_refusal = None
        self.data_refusal = None
        # Once it holds this many mails it stops answering, before it takes the next.
        self.stalls_after = None
        self.is_stalled = False
        self.connections = 0
        self._controller = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        self._controller = _CountingController(self, hostname="127.0.0.1", port=self.port)
        self._controller.start()
        # Starting makes a connection of its own.
        self.connections = 0

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    @property
    def addresses(self):
        return [message["To"] for message in self.received]

    @property
    def subjects(self):
        return [message["Subject"] for message in self.received]

    async def handle_MAIL(self, server, session, envelope, address, options):  # noqa: N802
        if self.sender_refusal:
            return self.sender_refusal
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        while self.stalls_after == len(self.received):
            self.is_stalled = True
            await asyncio.sleep(0.05)
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.data_refusal:
            return self.data_refusal
        self.received.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


def text_of(message):
    return message.get_body(["plain"]).get_content().replace("\r\n", "\n")


def html_of(message):
    return message.get_body(["html"]).get_content()
