"""A real Dask scheduler and its workers: separate processes, on loopback, with throwaway keys."""

import datetime
import json
import subprocess
import sys
import time
from contextlib import suppress

import distributed
import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.helpers import user_environment


def certificate(folder):
    """The variables that make Dask trust one new, self-signed certificate and nothing else."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    folder.mkdir(exist_ok=True)
    (folder / "cert.pem").write_bytes(signed.sign(key, hashes.SHA256()).public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    files = {"CA_FILE": "cert.pem"}
    for role in "CLIENT", "SCHEDULER", "WORKER":
        files |= {f"{role}__CERT": "cert.pem", f"{role}__KEY": "key.pem"}
    return {f"DASK_DISTRIBUTED__COMM__TLS__{k}": str(folder / v) for k, v in files.items()}


class Cluster:
    def __init__(self, folder):
        self.folder, self.tls, self.processes = folder, certificate(folder), []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().strip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
        security = distributed.Security(tls_ca_file=cert, tls_client_cert=cert, tls_client_key=key)
        self.client = distributed.Client(self.address, security=security, set_as_default=False)

    def workers(self, count=2, flags=("--no-nanny",)):
        """That many live worker processes."""
        while len(alive := [p for p in self.processes[1:] if p.poll() is None]) < count:
            self._start("worker", self.address, *flags, "--nthreads", 1)
        until(lambda: len(self.client.nthreads()) == count)
        return alive

    def _start(self, role, *flags):
        home = self.folder / f"{role}-{len(self.processes)}"  # so that no relative path is shared
        home.mkdir()
        loopback = ["--host", "127.0.0.1", "--protocol", "tls", "--no-dashboard"]
        loopback += ["--dashboard-address", "127.0.0.1:0"]
        with (home / "log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", role, *map(str, flags), *loopback],
                env=user_environment() | self.tls | {"TMPDIR": str(home)},
                cwd=home,
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def close(self):
        self.client.close(timeout=5)
        for process in self.processes:
            children = psutil.Process(process.pid).children(True) if process.poll() is None else []
            for member in process, *children:  # a nanny's children are its worker's processes
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


def until(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result
