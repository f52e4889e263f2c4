import { once } from "node:events";
import { mkdir, realpath, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { basename, delimiter, dirname, join } from "node:path";
import type { Egress } from "@fnq/egress";
import { EgressProxy } from "@fnq/egress/proxy";
import { MiB } from "@fnq/protocol";
import { installFailure, type PackageSource } from "@fnq/sandbox/package-sources";
import type { Settings } from "@fnq/settings";
import { BundleFailure } from "./bundle-failure.ts";
import { type ProcessOwner, runLimited } from "./limited-process.ts";

const OPTIONS = `
  --ignore-scripts --git=false --no-bin-links --omit=optional --no-audit --no-fund --no-update-notifier
  --no-package-lock --fetch-retries=1 --fetch-retry-mintimeout=500 --maxsockets=8 --loglevel=error --logs-max=0
`;

/** npm's main file, and the folder that holds all of npm's code. */
async function findNpm(): Promise<{ main: string; code: string }> {
  for (const folder of [dirname(process.execPath), ...(process.env.PATH ?? "").split(delimiter)]) {
    const main = await realpath(join(folder, "npm")).catch(() => "");
    if (basename(main) !== "npm-cli.js") continue;
    const own = join(main, "../..");
    // Debian unbundles npm's dependencies, and puts them beside it.
    return { main, code: basename(dirname(own)) === "node_modules" ? own : dirname(own) };
  }
  throw new BundleFailure("package_install_failed", "npm is missing on the worker. The operator can install it.");
}

/** Serves an HTTP proxy on loopback for as long as `work` takes. */
async function withProxy<Result>(proxy: EgressProxy, work: (url: string) => Promise<Result>): Promise<Result> {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.once("close", () => sockets.delete(socket)));
    proxy.accept(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    return await work(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  } finally {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
}

export interface NpmInstall {
  specs: string[];
  source: PackageSource;
  egress: Egress;
  /** An empty folder, which gets a `node_modules`. */
  folder: string;
}

/**
 * Installs a set, and resolves to its size in bytes. A package can depend on any URL, so npm's requests go through a
 * proxy that leads only to the registry.
 */
export async function install(
  { specs, source, egress, folder }: NpmInstall,
  settings: Settings,
  owner: ProcessOwner,
): Promise<number> {
  const npm = await findNpm();
  const home = join(folder, "home");
  await mkdir(home, { mode: 0o700 });
  await writeFile(join(home, ".npmrc"), source.npmrc);
  await writeFile(join(folder, "package.json"), "{}");
  const { NODE_EXTRA_CA_CERTS } = process.env;
  const proxy = new EgressProxy(egress.forInstall(owner.tenant, source.hosts));
  const { failure, output, writtenBytes } = await withProxy(proxy, (url) => {
    const places = [`--prefix=${folder}`, `--globalconfig=${home}/none`, `--proxy=${url}`, `--https-proxy=${url}`];
    return runLimited(
      {
        program: "install",
        args: [npm.main, "install", ...OPTIONS.trim().split(/\s+/), ...places, "--", ...specs],
        environment: { HOME: home, TMPDIR: home, NODE_EXTRA_CA_CERTS },
        folder,
        readable: [npm.code],
        timeoutMs: [settings.SANDBOX_INSTALL_TIMEOUT_MS, "SANDBOX_INSTALL_TIMEOUT_MS"],
        memoryMb: [settings.BUNDLE_MEMORY_MB, "BUNDLE_MEMORY_MB"],
        writtenMb: [settings.SANDBOX_PACKAGES_MB, "SANDBOX_PACKAGES_MB"],
      },
      owner,
    );
  });
  if (failure)
    throw new BundleFailure(
      "package_install_failed",
      installFailure(specs, source, failure, output.replaceAll(folder, "")),
    );
  // These hold the registry's credentials and the URL of each download, and a package could import them.
  const leftovers = [home, join(folder, "node_modules/.package-lock.json")];
  await Promise.all(leftovers.map((path) => rm(path, { recursive: true, force: true })));
  return Math.max(writtenBytes, MiB);
}
