"""Drives a stock Firefox through Marionette, its own protocol. Playwright drives only a build of its own."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

KEYS = {"ArrowRight": "\ue014", "Escape": "\ue00c", "Enter": "\ue007"}


class Firefox:
    def __init__(self, connection):
        self.stream = connection.makefile("rwb")
        self.receive()
        self.send("WebDriver:NewSession")

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def value(self, expression):
        return self.send("WebDriver:ExecuteScript", script=f"return {expression}", args=[])["value"]

    def press(self, *keys):
        strokes = [{"type": way, "value": KEYS.get(key, key)} for key in keys for way in ("keyDown", "keyUp")]
        self.send("WebDriver:PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])


def soon(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.05)
    return result


@contextmanager
def started(program, folder):
    """Offline, with a new profile in the folder. Downloads go there too."""
    settings = {
        "marionette.port": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(folder),
        "browser.download.alwaysOpenPanel": False,
    }
    (folder / "user.js").write_text("".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in settings.items()))
    command = [program, "--headless", "--offline", "--marionette", "--no-remote", "--profile", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port_file = folder / "MarionetteActivePort"
            port = soon(lambda: port_file.exists() and port_file.read_text())
            with socket.create_connection(("127.0.0.1", int(port)), timeout=60) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()
