import re
import shlex
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from hpcportal import client
from jobs.management.base import PortalCommand, wrong_call
from jobs.models import Cluster

SCRIPT_PATH = "~/hpcportal-read-only"
SAMPLE_KEY = "ssh-ed25519 AAAA...the poller's public key..."
_PUBLIC_KEY = re.compile(r"(ssh|ecdsa|sk)-[\w@.-]+ [A-Za-z0-9+/]+=*( .*)?")


class Command(PortalCommand):
    help = (
        "Print a forced command that lets the poller's SSH key read Slurm and do nothing else. "
        "The script goes to stdout, and the line for authorized_keys to stderr."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--cluster", help="a cluster that is polled over ssh")
        parser.add_argument(
            "--key", type=Path, metavar="FILE", help="the poller's public key, to complete the line"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        cluster = self.one_cluster(options["cluster"])
        if not cluster.ssh:
            raise wrong_call(
                f"{cluster} is not polled over ssh. See `hpcportal cluster {cluster} --ssh HOST`"
            )
        key = _public_key(options["key"]) if options["key"] else SAMPLE_KEY
        self.stdout.write(client.source_of("read_only"))
        self.warn(f"Save the script as {SCRIPT_PATH} on {cluster.ssh}.")
        self.warn("Then replace the key's line in ~/.ssh/authorized_keys there with this one:\n")
        self.warn(f'restrict,command="{_forced_command(cluster)}" {key}')


def _public_key(path: Path) -> str:
    try:
        key = path.read_text(errors="replace").strip()
    except OSError as error:
        raise wrong_call(f"{path} cannot be read: {error.strerror}") from None
    if not _PUBLIC_KEY.fullmatch(key):
        raise wrong_call(f"{path} is not a public key. Give the file whose name ends in .pub")
    return key


def _forced_command(cluster: Cluster) -> str:
    """One key serves every cluster that is reached through the same host."""
    neighbours = Cluster.objects.filter(ssh=cluster.ssh).exclude(slurm_conf="")
    slurm_confs = sorted({neighbour.slurm_conf for neighbour in neighbours})
    command = f"python3 -I {SCRIPT_PATH} {shlex.join(slurm_confs)}".strip()
    return command.replace('"', '\\"')
