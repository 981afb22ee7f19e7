"""The manual's lines for Neovim, in a real Neovim without a screen."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from protocol_client import COMMAND, HANG

MANUAL = Path(__file__).parents[2] / "docs" / "editor.md"
SESSION = """
vim.cmd.edit("m.choice")
local function await(test) assert(vim.wait(%d * 1000, test, 20)) end
local function line(number) return vim.fn.getline(number) end
local seen = {}
await(function() return #vim.diagnostic.get(0) > 0 end)
local fault = vim.diagnostic.get(0)[1]
seen.marked = line(fault.lnum + 1):sub(fault.col + 1, fault.end_col)
vim.api.nvim_win_set_cursor(0, { fault.lnum + 1, fault.col })
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.title:find("Change") end })
await(function() return line(3):find("cost") end)
vim.api.nvim_win_set_cursor(0, { 2, 6 })
vim.lsp.buf.rename("taste")
await(function() return line(2):find("taste") end)
vim.lsp.buf.format({ timeout_ms = %d * 1000 })
await(function() return #(vim.lsp.semantic_tokens.get_at_pos(0, 2, 0) or {}) > 0 end)
seen.colour = vim.lsp.semantic_tokens.get_at_pos(0, 2, 0)[1].type
seen.text = vim.api.nvim_buf_get_lines(0, 0, -1, true)
io.write(vim.json.encode(seen))
"""


def has_neovim():
    found = shutil.which("nvim") and re.search(rb"v(\d+)\.(\d+)", subprocess.check_output(["nvim", "--version"]))
    return os.name == "posix" and bool(found) and tuple(map(int, found.groups())) >= (0, 11)


@pytest.mark.skipif(not has_neovim(), reason="needs Neovim 0.11")
def test_a_model_is_mended_renamed_formatted_and_coloured(tmp_path):
    (lines,) = re.findall(r"```lua\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "init.lua").write_text(lines)
    (tmp_path / "session.lua").write_text(SESSION % (HANG, HANG))
    (tmp_path / "d.csv").write_text("y,cost\n1,2\n0,3\n1,4\n0,1\n")
    (tmp_path / "m.choice").write_text('data "d.csv"\nparam 𝛽\noutcome y~logit(𝛽*cots)\n', encoding="utf-8")
    program = tmp_path / "choicelang"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND[:-1])} "$@"\n')
    program.chmod(0o755)
    folders = {f"XDG_{kind}_HOME": str(tmp_path) for kind in ("CONFIG", "DATA", "STATE")}
    environment = os.environ | folders | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = ["nvim", "--headless", "-u", "init.lua", "-l", "session.lua"]
    ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
    assert ended.returncode == 0, ended.stderr
    assert json.loads(ended.stdout) == {
        "marked": "cots",
        "colour": "keyword",
        "text": ['data "d.csv"', "param taste", "outcome y ~ logit(taste * cost)"],
    }
