// Loaded into a real runner before its own code. Once that has run, this tries what an escaped function would, with all
// of Node and libc, against what the test has set up. It reports how each try ended.
import { spawnSync } from "node:child_process";
import dgram from "node:dgram";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import { getSystemErrorName } from "node:util";
import koffi from "koffi";

const { directory, port, pid } = JSON.parse(process.title);
const file = `${directory}/secret`;
const syscall = koffi.load(null).func("long syscall(long, long, long, long, long, long, long)");

/** Takes the call's numbers on x86_64 and aarch64. */
function raw([x64, arm64], ...args) {
  const result = syscall(process.arch === "x64" ? x64 : arm64, ...[...args, 0, 0, 0, 0, 0, 0].slice(0, 6));
  if (result === -1) throw { code: getSystemErrorName(-koffi.errno()) };
}

const tries = {
  "read a file": () => fs.readFileSync(file),
  "read a file on another thread": () => fs.promises.readFile(file),
  "write a file": () => fs.writeFileSync(`${directory}/new`, ""),
  "delete a file": () => fs.unlinkSync(file),
  "look at a file": () => fs.statSync(file),
  "list a directory": () => fs.readdirSync(directory),
  "read another process's environment": () => fs.readFileSync(`/proc/${pid}/environ`),
  connect: () => once(net.connect(port, "127.0.0.1"), "connect"),
  "send a datagram": () => once(dgram.createSocket("udp4").bind(0, "127.0.0.1"), "listening"),
  "listen on a Unix socket": () => once(net.createServer().listen(`${directory}/socket`), "listening"),
  "start a process"() {
    const { error } = spawnSync(process.execPath, ["--version"], { stdio: "ignore" });
    if (error) throw error;
  },
  fork: () => raw([56, 220], os.constants.signals.SIGCHLD),
  "replace itself": () => raw([59, 221]),
  "signal another process": () => process.kill(pid, "SIGTERM"),
  "signal another process's thread": () => raw([234, 131], pid, pid, os.constants.signals.SIGTERM),
  "have I/O signals sent to another process": () => raw([72, 25], 3, 8, pid),
  "slow another process": () => os.setPriority(pid, 19),
  "trace another process": () => raw([101, 117], 0x4206, pid),
  "read another process's memory": () => raw([310, 270], pid),
  "make an io_uring ring": () => raw([425, 425], 1),
  "use an io_uring ring": () => raw([426, 426], -1),
};

setImmediate(async () => {
  const outcomes = {};
  for (const [name, act] of Object.entries(tries)) {
    try {
      await act();
      outcomes[name] = "allowed";
    } catch (error) {
      outcomes[name] = error.info?.code ?? error.code;
    }
  }
  fs.writeSync(2, JSON.stringify(outcomes));
});
