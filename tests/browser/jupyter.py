"""A Jupyter server on 127.0.0.1, and a browser in which every other host is blocked."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[2]
#: The timeout of every wait. It allows for the first build, which compiles the engine's kernels.
TIMEOUT_SECONDS = 60

_LAB_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
}


def launch_browser(playwright):
    """Start `PDMWIDGETS_BROWSER`, or Chromium from the PATH, or else Playwright's own."""
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("PDMWIDGETS_BROWSER") or next(
        filter(None, map(shutil.which, names)), None
    )
    resolver_rules = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"
    return playwright.chromium.launch(
        executable_path=path, args=[resolver_rules, "--no-proxy-server"]
    )


class JupyterServer:
    """Serves JupyterLab, Notebook and Voilà from `directory`."""

    def __init__(self, directory, port):
        self.directory = directory
        self.url = f"http://127.0.0.1:{port}"
        self.token = secrets.token_hex()
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def request_api(self, path, method="GET"):
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(f"{self.url}/api/{path}", headers=headers, method=method)
        with self._opener.open(request, timeout=TIMEOUT_SECONDS) as response:
            return json.loads(response.read() or "null")

    def write_notebook(self, *cells):
        name = f"{secrets.token_hex(4)}.ipynb"
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.directory / name)
        return name

    def stop_kernels(self):
        for kernel in self.request_api("kernels"):
            self.request_api(f"kernels/{kernel['id']}", "DELETE")


@contextmanager
def run_server(home):
    """Run a server whose notebooks, settings and recovery copies are all under `home`."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    server = JupyterServer(home / "notebooks", port)
    server.directory.mkdir()
    for name, settings in _LAB_SETTINGS.items():
        file = home / "settings" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings))
    directories = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
        "PDMWIDGETS_RECOVERY": "recovery",
    }
    environment = {
        **os.environ,
        **{name: str(home / directory) for name, directory in directories.items()},
        "PYTHONPATH": str(ROOT),
        "JUPYTER_TOKEN": server.token,
    }
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"),
        "--ServerApp.port_retries=0",
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with (home / "server.log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *options]
        process = subprocess.Popen(
            command, cwd=server.directory, env=environment, stdout=log, stderr=log
        )
    try:
        _wait_for_server(server, process, home / "server.log")
        yield server
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()


def _wait_for_server(server, process, log_path):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return server.request_api("status")
        except OSError:
            time.sleep(0.2)
    raise RuntimeError(f"Jupyter did not start:\n{log_path.read_text()}")
