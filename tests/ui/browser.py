"""Drives an HTML page in Chromium or Firefox, through use-page.js."""

import json
import subprocess
from functools import partial
from pathlib import Path


class Browser:
    """Each of the script's steps is a method. Any console message, script error or request fails the step."""

    def __init__(self, engine):
        self.engine = engine

    def __enter__(self):
        command = ["node", Path(__file__).with_name("use-page.js"), self.engine]
        self._node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        return self

    def __exit__(self, *error):
        self._node.communicate()

    def __getattr__(self, name):
        return partial(self._step, name)

    def _step(self, *step):
        print(json.dumps(step, default=str), file=self._node.stdin, flush=True)
        answer = json.loads(self._node.stdout.readline())
        assert not answer["faults"], answer["faults"]
        return answer["value"]
