// Starts `choicelang lsp` for .choice files.

const fs = require("node:fs");
const path = require("node:path");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

// The longer of the program's two names, because Windows has a `choice` of its own.
function program() {
  const inEnvironment = process.platform === "win32" ? "Scripts/choicelang.exe" : "bin/choicelang";
  const folders = vscode.workspace.workspaceFolders ?? [];
  const local = folders.map((folder) => path.join(folder.uri.fsPath, ".venv", inEnvironment)).find(fs.existsSync);
  return vscode.workspace.getConfiguration("choicelang").get("path") || local || "choicelang";
}

async function restart() {
  await deactivate();
  if (!vscode.workspace.isTrusted) return;
  const command = program();
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "choice" }));
  client = new LanguageClient("choicelang", "choicelang", { command, args: ["lsp"] }, { documentSelector });
  client.start().catch(async () => {
    const message = `Cannot start "${command} lsp". Install choicelang with pip, or say where its program is.`;
    if (await vscode.window.showErrorMessage(message, "Open the setting")) {
      vscode.commands.executeCommand("workbench.action.openSettings", "choicelang.path");
    }
  });
}

function activate(context) {
  context.subscriptions.push(
    vscode.commands.registerCommand("choicelang.restart", restart),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("choicelang") && restart()),
  );
  return restart();
}

async function deactivate() {
  const old = client;
  client = undefined;
  await old?.dispose().catch(() => {}); // One that never started cannot be stopped.
}

module.exports = { activate, deactivate };
