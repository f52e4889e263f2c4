import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { distFile } from "@fnq/assets";
import { closedFolderAbove, type Toolchain } from "./toolchain.ts";

/** Where a sandbox finds fnq's own files. */
export const ROOT = "/fnq";
export const SANDBOX_PATH = `${ROOT}/bin:/usr/local/bin:/usr/bin:/bin`;

/** Programs, libraries and public certificates. Not all of /usr, as applications keep their settings there too. */
const SYSTEM = [
  ...["/", "/usr/", "/usr/local/"].flatMap((base) => ["bin", "sbin", "lib", "lib64"].map((name) => base + name)),
  "/usr/libexec",
  "/usr/share",
  ...["alternatives", "ld.so.cache", "mime.types", "ssl/certs", "ssl/cert.pem"].map((name) => `/etc/${name}`),
  ...["pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust", "ca-certificates"].map((name) => `/etc/${name}`),
];
/** What an installation outside /usr needs beside its program. The folder above these may be somebody's home. */
const IN_PREFIX = ["lib", "lib64", "ssl/cacert.pem", "ssl/cert.pem", "share/zoneinfo"];

/** Something of the host's that a sandbox sees. */
export interface Mount {
  from: string;
  to: string;
  writable?: boolean;
}

export interface Command {
  program: string;
  args: string[];
  /** For `spawn`. */
  options: { uid?: number; gid?: number; env: Record<string, string>; cwd: string };
}

const isWithin = (path: string, folder: string): boolean => `${path}/`.startsWith(`${folder}/`);
const installation = (program: string): string[] => [program, ...IN_PREFIX.map((name) => join(program, "../..", name))];

/** The read-only system of every sandbox: its mounts, and the arguments that make its links. */
export function systemOf({ python, node, npm }: Toolchain): { mounts: Mount[]; links: string[] } {
  const npmPackage = npm?.endsWith("/bin/npm-cli.js") ? [dirname(dirname(npm))] : [];
  const mounts: Mount[] = [];
  const links = Object.entries({ python3: python, python, node, npm }).flatMap(([name, target]) =>
    target ? ["--symlink", target, `${ROOT}/bin/${name}`] : [],
  );
  const seen: string[] = [];
  for (const path of [...SYSTEM, ...installation(python), ...installation(node), ...npmPackage]) {
    if (!existsSync(path) || seen.some((folder) => isWithin(path, folder))) continue;
    seen.push(path);
    if (dirname(path) === "/" && lstatSync(path).isSymbolicLink()) links.push("--symlink", readlinkSync(path), path);
    else mounts.push({ from: realpathSync(path), to: path });
  }
  return { mounts, links };
}

export const mountArguments = (mounts: Mount[]): string[] =>
  mounts.flatMap(({ from, to, writable }) => [writable ? "--bind" : "--ro-bind", from, to]);

/** The command that runs `inner` in a sandbox that sees the system, `more`, and nothing else. */
export function bubblewrap(tools: Toolchain, more: Mount[], inner: string[]): Command {
  const system = systemOf(tools);
  const mounts = [...system.mounts, ...more];
  const args = [
    ["--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--hostname", "sandbox"],
    ["--cap-drop", "ALL", "--new-session", "--die-with-parent"],
    ["--proc", "/proc", "--dev", "/dev", "--dir", "/tmp", ...mountArguments(mounts), ...system.links],
    ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--", ...inner],
  ].flat();
  const options = { env: { PATH: SANDBOX_PATH }, cwd: "/" };
  if (tools.user === undefined) return { program: tools.bubblewrap, args, options };

  const needed = [
    ...mounts.map(({ from }) => from),
    ...installation(tools.bubblewrap).filter((path) => existsSync(path)),
  ];
  const hidden = needed.filter((path) => closedFolderAbove(path));
  if (hidden.length === 0) {
    return { program: tools.bubblewrap, args, options: { ...options, uid: tools.user, gid: tools.user } };
  }
  return { program: tools.bubblewrap, args: [...throughClosedFolders(tools, hidden), ...args], options };
}

/**
 * A checkout in root's home is out of the sandbox user's reach. So root first makes a view of the machine in which
 * each closed folder is an open one that holds only `hidden`, and there becomes that user.
 */
function throughClosedFolders({ bubblewrap: program, python, user }: Toolchain, hidden: string[]): string[] {
  const becomeUser = realpathSync(distFile("sandbox/become_user.py"));
  const paths = [...hidden, becomeUser];
  const closed = new Set(paths.flatMap((path) => closedFolderAbove(path) ?? []));
  return [
    ["--dev-bind", "/", "/", ...[...closed].flatMap((folder) => ["--tmpfs", folder])],
    paths.flatMap((path) => ["--dir", dirname(path), "--bind", path, path]),
    ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--die-with-parent"],
    ["--", python, "-I", "-S", becomeUser, String(user), program],
  ].flat();
}
